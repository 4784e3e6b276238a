//! A GPU as the driver describes it, and the modes that the driver gives its processes.

/// In `capability`, as in Linux's `kfd_sysfs.h`.
const HAS_SRAM_ECC: u64 = 0x0400_0000;

/// Each process on these chooses its own `xnack`.
const XNACK_BY_PROCESS: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];
/// These start without `xnack` unless the module is told otherwise. For APUs that has varied.
const NO_RETRY_BY_DEFAULT: [&str; 6] = ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];

pub(super) struct Gpu {
    pub processor: String,
    pub sramecc: Option<bool>,
}

/// A process has one mode for all its GPUs. It can always turn it off.
pub(super) struct Xnack {
    pub can_be_on: bool,
    pub by_default: Option<bool>,
}

impl Gpu {
    /// From a node's `properties` in the driver's topology. None for a CPU.
    pub fn parse(properties: &str) -> Option<Self> {
        let number = |name: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            let (_, value) = pairs.find(|(key, _)| *key == name)?;
            value.trim().parse::<u64>().ok()
        };
        // Two decimal digits for each part.
        let version = number("gfx_target_version").filter(|version| *version > 0)?;
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        Some(Self {
            processor: format!("gfx{major}{minor:x}{stepping:x}"),
            sramecc: number("capability").map(|bits| bits & HAS_SRAM_ECC != 0),
        })
    }

    fn is_gfx10_or_later(&self) -> bool {
        self.processor.starts_with("gfx1")
    }

    pub fn is_radeon(&self) -> bool {
        self.is_gfx10_or_later() && !self.processor.starts_with("gfx125")
    }

    /// Whether it retries after a page fault, given the module's parameter `noretry`.
    fn retries(&self, noretry: Option<bool>) -> Option<bool> {
        if self.is_gfx10_or_later() {
            return Some(false);
        }
        let by_default = NO_RETRY_BY_DEFAULT.contains(&self.processor.as_str());
        noretry.or(by_default.then_some(true)).map(|it| !it)
    }
}

impl Xnack {
    pub fn of(gpus: &[Gpu], noretry: Option<bool>) -> Self {
        let lacks = |gpu: &&Gpu| gpu.retries(noretry) == Some(false);
        let lacking = Vec::from_iter(gpus.iter().filter(lacks));
        let is_known = !lacking.is_empty() || gpus.iter().all(|it| it.retries(noretry).is_some());
        Self {
            can_be_on: (lacking.iter()).all(|gpu| XNACK_BY_PROCESS.contains(&&*gpu.processor)),
            by_default: is_known.then_some(lacking.is_empty()),
        }
    }
}
