//! What the Cray programming environment reads from a ROCm module.

use std::path::Path;

use crate::environment::Setting;

/// The version in the prefix's `rocm.pc`, which only a whole SDK has.
pub fn rocm_version(prefix: &Path) -> Option<String> {
    let text = std::fs::read_to_string(prefix.join("lib/pkgconfig/rocm.pc")).ok()?;
    let version = text.lines().find_map(|line| line.strip_prefix("Version:"));
    Some(version?.trim().to_owned())
}

pub fn variables(prefix: &str, version: &str) -> Vec<Setting> {
    let series: Vec<&str> = version.split('.').take(2).collect();
    let headers = ["", "/hip", "/rocprofiler", "/roctracer"]
        .map(|folder| format!("{prefix}/include{folder}"));
    let headers = headers.iter().filter(|folder| Path::new(folder).is_dir());
    let headers: String = headers.map(|folder| format!("-I{folder} ")).collect();
    let link = format!("-L{prefix}/lib -Wl,--disable-new-dtags,-rpath,{prefix}/lib -lamdhip64");
    let values = [
        ("CRAY_ROCM_VERSION", version),
        ("CRAY_ROCM_DIR", prefix),
        ("CRAY_ROCM_PREFIX", prefix),
        (
            "CRAY_ROCM_INCLUDE_OPTS",
            &format!("{headers}-D__HIP_PLATFORM_AMD__"),
        ),
        ("CRAY_ROCM_POST_LINK_OPTS", &link),
        ("CRAYPE_LINK_TYPE", "dynamic"),
        ("XTPE_LINK_TYPE", "dynamic"),
    ];
    let lists = [
        Setting::Prepend("CRAY_LD_LIBRARY_PATH", format!("{prefix}/lib")),
        Setting::Prepend("PE_PRODUCT_LIST", "CRAY_ROCM".to_owned()),
        Setting::Prepend("PE_PKGCONFIG_LIBS", format!("rocm-{}", series.join("."))),
    ];
    let values = values.map(|(name, value)| Setting::Set(name.to_owned(), value.to_owned()));
    values.into_iter().chain(lists).collect()
}
