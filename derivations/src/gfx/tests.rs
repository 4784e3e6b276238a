//! Names as people have them.

use rstore_core::Advice;

use super::GfxSet;

#[test]
fn families_and_products_are_their_processors() {
    for (typed, meant) in [
        ("gfx94X-dcgpu", "gfx942"),
        ("gfx94x-dcgpu:xnack+;gfx950-dcgpu", "gfx942:xnack+,gfx950"),
        ("gfx120X-all, gfx1201", "gfx1200,gfx1201"),
        ("gfx110X-all", "gfx1100,gfx1101,gfx1102,gfx1103"),
        ("AMD Instinct™ MI350P, MI455X", "gfx1250,gfx950"),
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        (
            "Radeon AI PRO R9700, RX9060, V710",
            "gfx1101,gfx1200,gfx1201",
        ),
    ] {
        assert_eq!(typed.parse::<GfxSet>().unwrap().to_string(), meant);
    }
    for (typed, hint) in [
        ("gfx94X", "`gfx94X-dcgpu`"),
        ("gfx110X-dgpu", "`gfx110X-all`"),
        ("gfx110X-all:xnack+", "plain `gfx1100`"),
        ("RX 580", "rocminfo"),
    ] {
        let said = typed.parse::<GfxSet>().unwrap_err().hint().unwrap();
        assert!(said.contains(hint), "{said}");
    }
}
