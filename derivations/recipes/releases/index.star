"""What `--set rocm=` chooses."""

load("6.4.1/release.star", _6_4_1 = "RELEASE")
load("6.4.3/release.star", _6_4_3 = "RELEASE")
load("mix/release.star", _MIX = "RELEASE")

# Derivations leave it out of their variant.
DEFAULT = "mix"

RELEASES = {
    "mix": _MIX,
    "6.4.1": _6_4_1,
    "6.4.3": _6_4_3,
}

def release_of(derivation):
    """The release that one of a stack's packages belongs to."""
    return RELEASES[derivation.variant.get("rocm", DEFAULT)]
