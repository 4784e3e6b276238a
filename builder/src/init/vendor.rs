//! How AMD ships each version of ROCm, and the recipe that repacks it.

use rstore_derivations::GfxSet;
use serde_json::json;

use crate::error::{Error, Result};

/// One of AMD's builds.
#[derive(Clone, Copy, Debug)]
pub struct Vendor {
    pub release: [u32; 3],
    /// Where AMD has both packages and tarballs.
    pub prefers_packages: bool,
}

/// The tarball for all GPUs, which AMD has made since 7.14.
const ALL: &str = "multiarch";

impl Vendor {
    pub(super) fn recipe(self, gfx: &str, host_gcc: &str) -> Result<String> {
        let [major, minor, _] = self.release;
        let version = self.release.map(|it| it.to_string()).join(".");
        let wrong = |problem: String, hint: &str| Err(Error::wrong_request(problem, hint));
        let targets: GfxSet = gfx.parse()?;
        let family = targets.tarball_family().unwrap_or(ALL);
        let tarball = |folder: &str| {
            (include_str!("tarball.star").replace("TARBALLS", folder)).replace("FAMILY", family)
        };
        let template = match (major, minor) {
            (..7, _) => legacy("rhel8", &version),
            (7, ..=2) => legacy("el8", &version),
            (7, ..9) | (8 | 9, _) => {
                let hint = "after 7.2 came 7.9 to 7.14, and then 10.0";
                return wrong(format!("AMD has no ROCm {version}"), hint);
            }
            (7, _) if self.prefers_packages => {
                let problem = format!("rstore knows no repository of ROCm {version}");
                return wrong(problem, "leave out --packages, to take its tarball");
            }
            (7, ..14) if family == ALL => {
                let problem = format!("ROCm {version} has a tarball for each family of GPUs");
                return wrong(problem, "name GPUs of one family, as in --gfx gfx942");
            }
            (7, ..14) => tarball("https://repo.amd.com/rocm/tarball"),
            (7, _) => tarball("https://repo.amd.com/rocm/tarball-multi-arch"),
            _ if self.prefers_packages => {
                include_str!("amdrocm.star").replace("SERIES", &format!("{major}.{minor}"))
            }
            _ => tarball("https://stable.repo.amd.com/rocm/core/tarball"),
        };
        Ok(template
            .replace("FULL_VERSION", &version)
            .replace("CHOSEN_GFX", &json!(gfx).to_string())
            .replace("CHOSEN_GCC", &json!(host_gcc).to_string()))
    }
}

fn legacy(system: &str, version: &str) -> String {
    // AMD's folder for 6.4.0 is 6.4.
    let folder = version.strip_suffix(".0").unwrap_or(version);
    include_str!("vendor.star").replace("FOLDER", &format!("{system}/{folder}"))
}

#[test]
fn each_version_gets_its_own_layout_and_each_gfx_set_its_family() {
    let recipe = |release, prefers_packages, gfx| {
        let vendor = Vendor {
            release,
            prefers_packages,
        };
        vendor.recipe(gfx, "").unwrap_or_else(|it| it.to_string())
    };
    for (release, gfx, expected) in [
        ([6, 4, 0], "gfx90a", "/rocm/rhel8/6.4/main"),
        ([7, 2, 4], "", "/rocm/el8/7.2.4/main"),
        ([7, 5, 0], "gfx90a", "AMD has no ROCm 7.5.0"),
        ([9, 0, 0], "gfx90a", "AMD has no ROCm 9.0.0"),
        (
            [7, 12, 0],
            "gfx908",
            "/tarball/therock-dist-linux-gfx908-7.12.0",
        ),
        ([7, 12, 0], "gfx908,gfx90a", "a tarball for each family"),
        (
            [7, 14, 1],
            "gfx1151",
            "-multi-arch/therock-dist-linux-gfx1151-",
        ),
        ([10, 2, 0], "gfx942:xnack+", "-gfx94X-dcgpu-10.2.0.tar.gz"),
        ([10, 2, 0], "gfx1100,gfx1101", "-gfx110X-all-10.2.0"),
        ([10, 2, 0], "gfx90a,gfx942", "-multiarch-10.2.0"),
        ([10, 2, 0], "gfx906", "-multiarch-10.2.0"),
        (
            [11, 0, 0],
            "",
            "/core/tarball/therock-dist-linux-multiarch-11",
        ),
    ] {
        let text = recipe(release, false, gfx);
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    assert!(recipe([10, 1, 0], true, "").contains("\"amdrocm-core-sdk10.1-{gfx}\""));
    assert!(recipe([7, 14, 0], true, "").contains("no repository"));
    assert_eq!(recipe([7, 2, 0], true, ""), recipe([7, 2, 0], false, ""));
}
