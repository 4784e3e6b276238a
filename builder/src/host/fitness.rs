//! Whether a machine can run a profile: its driver against ROCm's version, and its GPUs against
//! the gfx sets. `doctor`, `sync` and `rollout` all ask this.

use std::collections::BTreeSet;

use rstore_core::Member;
use rstore_derivations::GfxSet;

use super::drivers::{Series, Window};
use super::gpu::{Gpu, Xnack};

pub(crate) struct Machine {
    pub(super) gpus: Vec<Gpu>,
    /// The amdgpu module's version.
    pub(super) driver: Option<String>,
    /// The module's parameter, unless that leaves it to the driver.
    pub(super) noretry: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Never,
    /// It runs with another `HSA_XNACK`.
    OnRequest,
    Unknown,
    Fine,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Judgement {
    pub fit: Fit,
    pub text: String,
    /// Empty if nothing needs mending.
    pub remedy: String,
}

fn judged(fit: Fit, text: String, remedy: String) -> Option<Judgement> {
    Some(Judgement { fit, text, remedy })
}

/// `stack`, since a component's own version may be of another ROCm. A mix names its HIP last.
fn rocm_of(member: &Member) -> Option<&str> {
    member.meta.get("stack")?.rsplit("-hip").next()
}

fn sign(is_on: bool) -> char {
    if is_on { '+' } else { '-' }
}

impl Machine {
    /// The worst first, and nothing without a GPU. `hsa_xnack` is that variable's value.
    pub fn judge(&self, members: &[Member], hsa_xnack: Option<&str>) -> BTreeSet<Judgement> {
        let mut found = BTreeSet::new();
        if self.gpus.is_empty() {
            return found;
        }
        for member in members {
            found.extend(rocm_of(member).and_then(|rocm| self.driver_for(rocm)));
            if !member.gfx.is_empty() {
                found.extend(self.gpus_for(member, hsa_xnack));
            }
        }
        found
    }

    fn driver_for(&self, rocm: &str) -> Option<Judgement> {
        let unknown = |text: String| judged(Fit::Unknown, text, String::new());
        let module = self.driver.as_deref().unwrap_or("no version");
        let Some(driver) = Series::of_module(module) else {
            return unknown(format!(
                "the amdgpu driver ({module}) is unknown, and was not checked against ROCm {rocm}"
            ));
        };
        let is_radeon = self.gpus.iter().any(Gpu::is_radeon);
        let window = Series::of_version(rocm).and_then(|it| Window::of(it, is_radeon));
        let named = format!("amdgpu driver {driver} (module {module})");
        let Some((window, admits)) = window.and_then(|it| Some((it, it.admits(driver)?))) else {
            return unknown(format!(
                "it is unknown whether the {named} runs ROCm {rocm}"
            ));
        };
        let (oldest, newest) = (window.drivers.start(), window.drivers.end());
        match admits {
            true => judged(Fit::Fine, format!("the {named} supports ROCm {rocm}"), String::new()),
            false => judged(
                Fit::Never,
                format!("ROCm {rocm} needs a driver from {oldest} to {newest}, and this host has the {named}"),
                match driver < *oldest {
                    true => "install an older ROCm, or have the driver upgraded".to_owned(),
                    false => "install a newer ROCm, as with `rstore init --vendor`, or have an older driver loaded".to_owned(),
                },
            ),
        }
    }

    fn gpus_for(&self, member: &Member, hsa_xnack: Option<&str>) -> Option<Judgement> {
        let name = &member.name;
        let Ok(built) = member.gfx.join(",").parse::<GfxSet>() else {
            let text = format!(
                "{name} is built for {}, which this rstore does not know",
                member.gfx.join(",")
            );
            return judged(Fit::Never, text, "upgrade rstore on this host".to_owned());
        };
        let never = |has: String, targets: String| {
            let text = format!("{name} is built for {built}, and this host has {has}");
            judged(
                Fit::Never,
                text,
                format!("install {name} again with --gfx {targets}"),
            )
        };
        let processors = || self.gpus.iter().map(|gpu| gpu.processor.as_str());
        let lacking = BTreeSet::from_iter(processors().filter(|it| !built.runs_on(it, None, None)));
        if !lacking.is_empty() {
            let lacking = Vec::from_iter(lacking).join(",");
            return never(lacking.clone(), format!("{built},{lacking}"));
        }
        let xnack = Xnack::of(&self.gpus, self.noretry);
        let misfit = |mode: Option<bool>| {
            let mut gpus = self.gpus.iter();
            gpus.find(|gpu| !built.runs_on(&gpu.processor, gpu.sramecc, mode))
        };
        let mode = match hsa_xnack {
            Some("0") => Some(false),
            Some("1") => Some(xnack.can_be_on),
            _ => xnack.by_default,
        };
        let gpu = misfit(mode)?;
        let features = [("sramecc", gpu.sramecc), ("xnack", mode)].into_iter();
        let features = features.filter(|(feature, _)| GfxSet::has_feature(&gpu.processor, feature));
        let features =
            features.filter_map(|(feature, is_on)| Some(format!(":{feature}{}", sign(is_on?))));
        let has = gpu.processor.clone() + &String::from_iter(features);
        let other = mode.map(|it| !it).filter(|is_on| xnack.can_be_on || !is_on);
        match other.filter(|other| misfit(Some(*other)).is_none()) {
            Some(other) => {
                let setting = format!("HSA_XNACK={}", u8::from(other));
                let text = format!(
                    "{name} is built for {built}, and without {setting} this host has {has}"
                );
                judged(Fit::OnRequest, text, format!("export {setting}"))
            }
            None => never(has, built.without_features().to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ECC: u64 = 0x0400_0000;

    fn machine(gpus: &[(u32, u64)], driver: &str, noretry: Option<bool>) -> Machine {
        let gpu = |(version, bits): &(u32, u64)| {
            Gpu::parse(&format!(
                "capability2 0\ncapability {bits}\ngfx_target_version {version}\n"
            ))
        };
        Machine {
            gpus: gpus.iter().filter_map(gpu).collect(),
            driver: Some(driver.to_owned()),
            noretry,
        }
    }

    fn member(gfx: &str, meta: &[(&str, &str)]) -> [Member; 1] {
        [Member {
            name: "m".parse().unwrap(),
            object: format!("{}-m", "1".repeat(32)).parse().unwrap(),
            drv: None,
            gfx: gfx.split_terminator(',').map(String::from).collect(),
            variant: Default::default(),
            meta: meta
                .iter()
                .map(|(key, it)| (key.to_string(), it.to_string()))
                .collect(),
            recipe: None,
        }]
    }

    #[test]
    fn a_driver_is_inside_the_window_outside_it_or_unknown() {
        let (mi300, radeon, cpu) = (90402, 110000, 0);
        let mix = "mix-llvm21.1.8-hip6.4.3";
        for (stack, gpu, driver, fit) in [
            (mix, mi300, "6.12.12", Some(Fit::Fine)),
            (mix, mi300, "7.1.9.31600000", Some(Fit::Never)),
            ("10.2.0", mi300, "6.12.12", Some(Fit::Never)),
            ("10.2.0", mi300, "6.16.13", Some(Fit::Fine)),
            ("10.2.0", radeon, "6.16.13", Some(Fit::Never)),
            ("10.2.0", cpu, "6.12.12", None),
            ("10.0.0", mi300, "7.1.9.31600000", Some(Fit::Unknown)),
            ("10.1.0", mi300, "6.16.13", Some(Fit::Unknown)),
            ("ours", mi300, "6.16.13", Some(Fit::Unknown)),
            ("7.2.4", mi300, "6.99.1", Some(Fit::Unknown)),
            ("7.2.4", mi300, "that of Linux 6.12.12", Some(Fit::Unknown)),
        ] {
            let members = member("", &[("stack", stack), ("version", "6.1.2")]);
            let found = machine(&[(gpu, 0)], driver, None).judge(&members, None);
            assert_eq!(found.first().map(|it| it.fit), fit, "{stack} on {driver}");
        }
        let library = member("", &[("version", "10.2")]);
        assert!(
            machine(&[(mi300, 0)], "6.12.12", None)
                .judge(&library, None)
                .is_empty()
        );
    }

    #[test]
    fn features_must_be_ones_that_a_process_can_have() {
        use Fit::{Never, OnRequest};
        let (mi100, mi250, radeon) = ((90008, ECC), (90010, ECC), (110000, 0));
        let (retry, on, off) = (Some(false), Some("1"), Some("0"));
        for (gfx, gpus, noretry, variable, fit) in [
            ("gfx90a", &[mi250][..], None, on, None),
            ("gfx90a:sramecc+:xnack-", &[mi250], None, None, None),
            ("gfx90a:sramecc-", &[mi250], None, None, Some(Never)),
            (
                "gfx90a:sramecc+",
                &[mi250, (90010, 0)],
                None,
                None,
                Some(Never),
            ),
            ("gfx90a:xnack+", &[mi250], None, None, Some(OnRequest)),
            ("gfx90a:xnack+", &[mi250], None, on, None),
            ("gfx90a:xnack+", &[mi250], retry, None, None),
            ("gfx90a:xnack-", &[mi250], retry, None, Some(OnRequest)),
            ("gfx90a:xnack-", &[mi250], retry, off, None),
            ("gfx90a:xnack-,gfx90a:xnack+", &[mi250], None, on, None),
            (
                "gfx90a:sramecc-:xnack+,gfx90a:sramecc+:xnack-",
                &[mi250],
                None,
                on,
                Some(OnRequest),
            ),
            (
                "gfx90a:xnack+,gfx1100",
                &[mi250, radeon],
                retry,
                on,
                Some(Never),
            ),
            ("gfx908:xnack+", &[mi100], None, on, Some(Never)),
            ("gfx908:xnack+", &[mi100], retry, None, None),
            (
                "gfx908:xnack+,gfx90a:xnack-",
                &[mi100, mi250],
                retry,
                None,
                Some(Never),
            ),
            (
                "gfx9-4-generic:sramecc-",
                &[(90402, ECC)],
                None,
                None,
                Some(Never),
            ),
            ("gfx11-generic", &[radeon], None, None, None),
            ("gfx90a", &[radeon], None, None, Some(Never)),
        ] {
            let found = machine(gpus, "", noretry).judge(&member(gfx, &[]), variable);
            assert_eq!(
                found.first().map(|it| it.fit),
                fit,
                "{gfx} {noretry:?} {variable:?}"
            );
        }
    }
}
