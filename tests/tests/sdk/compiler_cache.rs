//! The bootstrap's real ccache.

use crate::Sdk;

const RECIPE: &str = r#"
load("@rocm//bootstrap.star", "ENV", "GCC_TRIPLE", "LINKS", "SHELL")

defaults = {"run": ""}

def packages(options):
    return {"twice": derivation(name = "twice", shell = SHELL, links = LINKS, env = ENV, phases = {"install": """
echo 'char run[] = "%s", when[] = __DATE__ __TIME__;' > dated.c
for turn in 1 2; do CCACHE_STATSLOG=$out/$turn ccache %s-gcc -MD -c dated.c; done
cp dated.o $out
echo '// #embed "x"' > embed.h
echo '#include "embed.h"' | cat - dated.c > embed.c
for turn in 3 4; do CCACHE_STATSLOG=$out/$turn ccache %s-gcc -MD -c embed.c; done
""" % (options.run, GCC_TRIPLE, GCC_TRIPLE)})}
"#;

#[test]
fn a_source_that_names_the_time_or_embed_is_cached_and_the_time_is_fixed() {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", RECIPE);
    sdk.sh(
        "out=$(rstore build --no-link .#twice --set run=$p --compiler-cache)
         grep cache_miss $out/1; grep direct_cache_hit $out/2; grep 'Jan  1 198000:00:00' $out/dated.o
         grep -x cache_miss $out/3; grep cache_hit $out/4",
    )
    .ok();
}
