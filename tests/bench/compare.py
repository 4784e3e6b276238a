#!/usr/bin/env python3
"""Times rstore beside Nix and the machine's floor, taking turns, and prints the medians."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

RECIPE = """
sh = source("sh")
defaults = {"count": 200}
def make(name, script):
    return derivation(name = name, shell = f"{sh}/sh", phases = {"install": script})
def packages(options):
    each = [str(make("n%d" % n, "echo %d > $out/n" % n)) for n in range(options.count)]
    return {"all": make("all", "\\n".join([": " + path for path in each]))}
"""
EXPRESSION = """
let make = name: script: derivation {
  inherit name; system = builtins.currentSystem; builder = "/bin/sh"; args = ["-c" script];
};
each = builtins.genList (n: make "n${toString n}" "echo ${toString n} > $out") 200;
in make "all" ": ${toString each}; echo > $out"
"""
NIX_CONFIG = """
experimental-features = nix-command
build-users-group =
build-hook =
substituters =
sandbox = true
fsync-store-paths = true
"""
SET_UP = """
mkdir sh; cp $busybox sh/sh; rstore key generate key
for n in 1 2; do mkdir -p $n/extra/bin; echo $n > $n/extra/bin/extra; done
"""
FUNCTIONS = """
clear() { for it; do if [ -e $it ]; then chmod -R u+w $it; rm -rf $it; fi; done; }
add_r() { rstore add $tree > r.path; }
add_n() { nix-store --add $tree > n.path; }
copy() { cp -r $tree copy; sync -f copy; }
"""


@dataclass
class Work:
    """Each contender is shell text that prepares, and shell text that is timed."""

    name: str
    rstore: tuple[str, str]
    nix: tuple[str, str]
    floor: tuple[str, str] | None = None


BUILD_R, BUILD_N = "rstore build --no-link -j2 .#all", "nix-build --no-out-link -j2"
NIX_CACHE = '"file://$PWD/nc?compression=zstd&parallel-compression=true"'
WORKS = [
    Work(
        "200 builds",
        ("clear r", BUILD_R),
        ("clear n", BUILD_N),
        ("", "seq 200 | xargs -P2 -I@ unshare -Urmpnif true"),
    ),
    Work("nothing to do", ("", BUILD_R), ("", BUILD_N), ("", "rstore --version")),
    Work("add", ("clear r", "add_r"), ("clear n", "add_n"), ("clear copy", "copy")),
    Work(
        "verify",
        ("", "rstore verify"),
        ("", "nix-store --verify-path $(<n.path)"),
        ("", "find $tree -type f -print0 | xargs -0 -P2 -n1000 b3sum"),
    ),
    Work(
        "push",
        ("clear rc", "rstore push $(<r.path) --to rc --key key.secret"),
        ("clear nc .cache", f"nix copy $(<n.path) --to {NIX_CACHE}"),
    ),
    Work(
        "pull",
        ("clear r", "rstore pull $(<r.path) --from rc --trust key.public"),
        ("clear n .cache", f"nix copy $(<n.path) --from {NIX_CACHE}"),
        ("clear copy", "copy"),
    ),
    Work(
        "collect",
        ("add_r", "rstore gc"),
        ("add_n", "nix-store --gc"),
        ("clear copy; copy", "rm -r copy"),
    ),
    Work(
        "new generation",
        (
            """clear r; add_r; rstore add 2/extra > new
            rstore profile install $(<r.path) $(rstore add 1/extra)""",
            "rstore profile install $(<new)",
        ),
        (
            """clear n; rm -f p p-*; add_n; nix-store --add 2/extra > new
            nix-env -p p -i $(<n.path) $(nix-store --add 1/extra)""",
            "nix-env -p p -i $(<new)",
        ),
        ("clear copy", "cp -al r/profiles/default/. copy; sync -f copy"),
    ),
    Work(
        "switch to one that exists",
        ("rstore profile switch 1", "rstore profile switch 2"),
        ("nix-env -p p -G 1", "nix-env -p p -G 2"),
    ),
]


def shell(script: str) -> float:
    """The seconds that it took."""
    started = time.perf_counter()
    with Path("said").open("w") as said:
        command = ["bash", "-ec", FUNCTIONS + script]
        status = subprocess.call(command, stdout=said, stderr=said)
    if status:
        raise SystemExit(f"{script}\n{Path('said').read_text()[-2000:]}")
    return time.perf_counter() - started


def timed(prepare: str, script: str) -> float:
    shell(prepare)
    os.sync()
    return shell(script)


def compare(rounds: int) -> None:
    print(
        "| Work | rstore, s | Nix, s | Floor, s | Nix ÷ rstore |\n|---|---|---|---|---|"
    )
    for work in WORKS:
        contenders = [it for it in (work.rstore, work.nix, work.floor) if it]
        turns = [[timed(*it) for it in contenders] for _ in range(rounds)]
        ours, theirs, *floor = map(statistics.median, zip(*turns, strict=True))
        least = f"{floor[0]:.3f}" if floor else ""
        print(
            f"| {work.name} | {ours:.3f} | {theirs:.3f} | {least} | {theirs / ours:.2f} |"
        )
    for name, cache in [("rstore", "rc"), ("Nix", "nc")]:
        size = sum(it.stat().st_size for it in Path(cache).rglob("*") if it.is_file())
        print(f"{name}'s cache holds {size >> 20} MiB")


def scale() -> None:
    files = "for n in $(seq {}); do mkdir -p t/$n; seq ${{n}}000 ${{n}}999 | split -l1 -a3 - t/$n/; done"
    large = "mkdir t; head -c {}G /dev/urandom > t/large"
    print("| Work | Seconds | Memory, MiB | Copy and sync, s |\n|---|---|---|---|")
    for name, usual, prepare, script in [
        ("{} builds", 1000, "", BUILD_R + " --set count={}"),
        ("add {},000 files", 100, files, "rstore add t"),
        ("add a file of {} GiB", 1, large, "rstore add t"),
    ]:
        for size in (usual, usual * 10):
            seconds = timed(
                "clear r t copy; " + prepare.format(size),
                # A child of Python would count Python's memory as its own.
                "/usr/bin/time -f %M -o peak " + script.format(size),
            )
            memory = int(Path("peak").read_text()) >> 10
            floor = f"{timed('', 'tree=t copy'):.1f}" if prepare else ""
            print(f"| {name.format(size)} | {seconds:.1f} | {memory} | {floor} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nix", type=Path, help="the folder of Nix's programs")
    parser.add_argument("--tree", type=Path, help="the toolchain to add, push and pull")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--busybox", type=Path, default=Path("/bin/busybox"), help="a static one"
    )
    parser.add_argument(
        "--scale", action="store_true", help="instead, time rstore at two sizes"
    )
    arguments = parser.parse_args()
    if not arguments.scale:
        if not (arguments.nix and arguments.tree):
            parser.error("give --nix and --tree, or --scale")
        os.environ["PATH"] += f":{arguments.nix.resolve()}"
        os.environ["tree"] = str(arguments.tree.resolve())
    busybox = arguments.busybox.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(
            HOME=scratch,
            RSTORE_ROOT=f"{scratch}/r",
            NIX_CONFIG=f"{NIX_CONFIG}store = {scratch}/n\nsandbox-paths = /bin/sh={busybox}",
            busybox=str(busybox),
        )
        Path("rstore.star").write_text(RECIPE)
        Path("default.nix").write_text(EXPRESSION)
        shell(SET_UP)
        if arguments.scale:
            scale()
        else:
            compare(arguments.rounds)


if __name__ == "__main__":
    main()
