//! The GPU processors that rstore knows, and other names that people give them.

const BOTH: &[&str] = &["sramecc", "xnack"];

const BY_FEATURES: [(&[&str], &str); 3] = [
    (BOTH, "gfx906 gfx908 gfx90a gfx942 gfx950 gfx9-4-generic"),
    (
        &["xnack"],
        "gfx801 gfx810 gfx900 gfx902 gfx904 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1013 \
         gfx9-generic gfx10-1-generic",
    ),
    (
        &[],
        "gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 gfx802 gfx803 gfx805 \
         gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 \
         gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 gfx1251 \
         gfx10-3-generic gfx11-generic gfx12-generic",
    ),
];

const PRODUCTS: [(&str, &str); 12] = [
    ("gfx900", "mi25"),
    ("gfx906", "mi50 mi60"),
    ("gfx908", "mi100"),
    ("gfx90a", "mi200 mi210 mi250 mi250x"),
    ("gfx942", "mi300 mi300a mi300x mi308x mi325x"),
    ("gfx950", "mi350 mi350p mi350x mi355x"),
    ("gfx1030", "w6800 v620"),
    ("gfx1100", "w7800 w7900 rx7900"),
    ("gfx1101", "v710 w7700"),
    ("gfx1200", "rx9060"),
    ("gfx1201", "r9700 rx9070"),
    ("gfx1250", "mi450 mi450x mi455x"),
];

/// As AMD names its tarballs. Each other processor is its own family.
const FAMILIES: [(&str, &str); 6] = [
    ("gfx94X-dcgpu", "gfx942"),
    ("gfx950-dcgpu", "gfx950"),
    (
        "gfx103X-all",
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    ),
    ("gfx110X-all", "gfx1100 gfx1101 gfx1102 gfx1103"),
    ("gfx120X-all", "gfx1200 gfx1201"),
    ("gfx125X-dcgpu", "gfx1250"),
];

/// Words around a product's name, and how `rocm_agent_enumerator` lists the CPU.
const FILLERS: &str = "amd instinct radeon ai pro xt xtx gre gfx000";

const GENERIC: [(&str, &str); 6] = [
    ("gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"),
    ("gfx9-4-generic", "gfx942 gfx950"),
    ("gfx10-1-generic", "gfx101"),
    ("gfx10-3-generic", "gfx103"),
    ("gfx11-generic", "gfx110 gfx115"),
    ("gfx12-generic", "gfx120"),
];

/// Whether code for `target`, which may be generic, runs on `processor`.
pub(crate) fn runs_on(target: &str, processor: &str) -> bool {
    let families = GENERIC.iter().filter(|(generic, _)| *generic == target);
    let mut starts = families.flat_map(|(_, starts)| starts.split(' '));
    target == processor || starts.any(|start| processor.starts_with(start))
}

/// Each processor, with the features that its target ID may name.
pub(crate) fn processors() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    BY_FEATURES
        .into_iter()
        .flat_map(|(features, names)| names.split(' ').map(move |name| (name, features)))
}

pub(crate) fn is_filler(word: &str) -> bool {
    word.is_empty() || FILLERS.split(' ').any(|filler| filler == word)
}

/// Those of a product or a family, between spaces.
pub(crate) fn processors_called(name: &str) -> Option<&'static str> {
    let is_sold_as = |(_, products): &&(&str, &str)| products.split(' ').any(|it| it == name);
    let product = PRODUCTS
        .iter()
        .find(is_sold_as)
        .map(|(processor, _)| *processor);
    let family = FAMILIES
        .iter()
        .find(|(family, _)| family.eq_ignore_ascii_case(name));
    product.or(family.map(|(_, processors)| *processors))
}

/// What AMD calls the tarball for this processor, if it has one beside that for all.
pub(crate) fn tarball_family(processor: &str) -> Option<&str> {
    let holds = |(_, members): &(&str, &str)| members.split(' ').any(|it| it == processor);
    let family = FAMILIES.into_iter().find(holds).map(|(family, _)| family);
    let is_alone = matches!(processor, "gfx908" | "gfx90a") || processor.starts_with("gfx115");
    family.or(is_alone.then_some(processor))
}

/// The family that differs from `name` only after the hyphen.
pub(crate) fn family_like(name: &str) -> Option<&'static str> {
    let stem = |name: &str| name.split('-').next().map(str::to_lowercase);
    let mut families = FAMILIES.into_iter().map(|(family, _)| family);
    families.find(|family| stem(family) == stem(name))
}
