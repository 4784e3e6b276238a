//! An OCI image layout: a base image's layers, and one more.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Entry, FOLDER_MODE, Image};
use crate::{Error, IoContext, Result, disk};

const TAG: &str = "org.opencontainers.image.ref.name";
const MEDIA: &str = "application/vnd.oci.image";
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const MAX_NESTING: usize = 8;

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn digest(hash: Sha256) -> String {
    format!("sha256:{}", HEXLOWER.encode(&hash.finalize()))
}

struct OciLayout<'a>(&'a Path);

impl OciLayout<'_> {
    fn blob(&self, descriptor: &Value) -> io::Result<PathBuf> {
        let digest = descriptor["digest"].as_str().unwrap_or_default();
        let hex = digest.strip_prefix("sha256:");
        let hex = hex.filter(|hex| HEXLOWER.decode(hex.as_bytes()).is_ok());
        let hex = hex.ok_or(io::Error::other(format!("{digest:?} is not a SHA-256")))?;
        Ok(self.0.join("blobs/sha256").join(hex))
    }

    fn read(&self, descriptor: &Value) -> io::Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.blob(descriptor)?)?)?)
    }

    /// Returns the new blob's descriptor.
    fn add(
        &self,
        kind: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Value> {
        let partial = self.0.join("partial");
        let file = disk::create_file(&partial, 0o644)?;
        let mut output = Hashing(BufWriter::new(&file), Sha256::new());
        write(&mut output)?;
        output.flush()?;
        file.sync_all()?;
        let size = file.metadata()?.len();
        let descriptor = json!({"mediaType": kind, "digest": digest(output.1), "size": size});
        fs::rename(partial, self.blob(&descriptor)?)?;
        Ok(descriptor)
    }

    fn add_json(&self, kind: &str, value: &Value) -> io::Result<Value> {
        self.add(&format!("{MEDIA}.{kind}.v1+json"), |output| {
            Ok(serde_json::to_writer(output, value)?)
        })
    }

    /// The manifest of its x86-64 image that has this tag.
    fn manifest(&self, mut tag: Option<&str>) -> io::Result<Value> {
        let mut found = serde_json::from_slice(&fs::read(self.0.join("index.json"))?)?;
        for _ in 0..MAX_NESTING {
            found = self.read(choose(&found, tag.take())?)?;
            if !found["manifests"].is_array() {
                return Ok(found);
            }
        }
        Err(io::Error::other(format!(
            "its indexes are nested over {MAX_NESTING} deep"
        )))
    }
}

/// Of an image's variants, the first that every x86-64 node can run, or else the first.
fn choose<'a>(index: &'a Value, tag: Option<&str>) -> io::Result<&'a Value> {
    let allows = |image: &Value, key: &str, wanted: &str| {
        image["platform"][key].is_null() || image["platform"][key] == wanted
    };
    let tagged =
        list(&index["manifests"]).filter(|it| tag.is_none_or(|tag| it["annotations"][TAG] == tag));
    let fitting: Vec<&Value> = tagged
        .filter(|it| allows(it, "architecture", "amd64") && allows(it, "os", "linux"))
        .collect();
    let first = fitting
        .first()
        .ok_or(io::Error::other("it has no such image for x86-64"))?;
    if fitting
        .iter()
        .any(|it| it["annotations"][TAG] != first["annotations"][TAG])
    {
        return Err(io::Error::other(
            "it has several images; name one, as DIR:TAG",
        ));
    }
    Ok(fitting
        .iter()
        .find(|it| allows(it, "variant", "v1"))
        .unwrap_or(first))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn extended(value: &Value, item: Value) -> Value {
    list(value).cloned().chain([item]).collect()
}

impl Image {
    /// A new layout at `folder`, whose one image is tagged `latest`. `base` is a layout too.
    pub fn write_oci(&self, folder: &Path, base: &Path, tag: Option<&str>) -> Result<()> {
        if folder.exists() {
            return Err(Error::Invalid {
                what: "place for a new image",
                text: folder.display().to_string(),
                rule: "something is there: remove it, or name another folder",
            });
        }
        let base = OciLayout(base);
        let read_base = || {
            let manifest = base.manifest(tag)?;
            let config = base.read(&manifest["config"])?;
            let is_section = |part: &Value| part.is_object() || part.is_null();
            match config["rootfs"].is_object() && is_section(&config["config"]) {
                true => Ok((manifest, config)),
                false => Err(io::Error::other("it is not a container image")),
            }
        };
        let (manifest, config) = read_base().doing("read the OCI layout", base.0)?;
        disk::replace(folder, |temporary| {
            let written = self.fill(&OciLayout(temporary), &base, &manifest, config);
            if written.is_err() {
                let _ = fs::remove_dir_all(temporary);
            }
            written
        })
    }

    fn fill(
        &self,
        new: &OciLayout<'_>,
        base: &OciLayout<'_>,
        manifest: &Value,
        mut config: Value,
    ) -> io::Result<()> {
        fs::create_dir_all(new.0.join("blobs/sha256"))?;
        for layer in list(&manifest["layers"]) {
            let mut input = fs::File::open(base.blob(layer)?)?;
            let copy = new.add("", |output| io::copy(&mut input, output).map(drop))?;
            if copy["digest"] != layer["digest"] {
                let digest = &layer["digest"];
                return Err(io::Error::other(format!("the base's {digest} is damaged")));
            }
        }
        let mut plain = Sha256::new();
        let layer = new.add(&format!("{MEDIA}.layer.v1.tar+gzip"), |output| {
            let gzip = GzEncoder::new(output, Compression::new(3));
            let Hashing(gzip, hash) = self.write_tar(Hashing(gzip, Sha256::new()))?;
            plain = hash;
            gzip.finish().map(drop)
        })?;
        config["rootfs"]["diff_ids"] =
            extended(&config["rootfs"]["diff_ids"], digest(plain).into());
        if config["history"].is_array() {
            config["history"] =
                extended(&config["history"], json!({"created_by": "rstore export"}));
        }
        config["config"]["Env"] = self.with_path(&config["config"]["Env"]);
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": format!("{MEDIA}.manifest.v1+json"),
            "config": new.add_json("config", &config)?,
            "layers": extended(&manifest["layers"], layer),
        });
        let mut image = new.add_json("manifest", &manifest)?;
        image["annotations"] = json!({TAG: "latest"});
        let index = json!({"schemaVersion": 2, "manifests": [image]});
        let version = json!({"imageLayoutVersion": "1.0.0"});
        for (name, value) in [("index.json", index), ("oci-layout", version)] {
            let mut file = disk::create_file(&new.0.join(name), 0o644)?;
            file.write_all(value.to_string().as_bytes())?;
            file.sync_all()?;
        }
        Ok(())
    }

    /// The base's variables, with the targets first on `PATH`.
    fn with_path(&self, variables: &Value) -> Value {
        let variables = list(variables).filter_map(Value::as_str);
        let (paths, others): (Vec<&str>, _) = variables.partition(|text| text.starts_with("PATH="));
        let theirs = paths
            .last()
            .map_or(USUAL_PATH, |text| &text["PATH=".len()..]);
        let root = self.root.display();
        let ours = self.tops.iter().map(|id| format!("{root}/store/{id}/bin:"));
        let path = format!("PATH={}{theirs}", ours.collect::<String>());
        others.into_iter().chain([path.as_str()]).collect()
    }

    fn write_tar<W: Write>(&self, output: W) -> io::Result<W> {
        let mut tar = tar::Builder::new(output);
        let root: PathBuf = self.root.iter().skip(1).collect();
        // The folders above it are left out, since the base may have them with other modes.
        let top = (self.root.parent().is_some()).then_some((PathBuf::new(), Entry::Folder));
        for (path, entry) in top.into_iter().chain(self.entries()) {
            let (path, mut header) = (root.join(path), tar::Header::new_gnu());
            let (kind, mode, size) = match &entry {
                Entry::Folder => (tar::EntryType::Directory, FOLDER_MODE, 0),
                Entry::Link(_) => (tar::EntryType::Symlink, 0o777, 0),
                Entry::File(content) => (tar::EntryType::Regular, content.mode(), content.left),
            };
            header.set_entry_type(kind);
            header.set_mode(mode.into());
            header.set_size(size);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(1);
            match entry {
                Entry::Folder => tar.append_data(&mut header, path, io::empty())?,
                Entry::Link(target) => tar.append_link(&mut header, path, target)?,
                Entry::File(content) => tar.append_data(&mut header, path, content)?,
            }
        }
        tar.into_inner()
    }
}

#[test]
fn a_base_may_have_variants() {
    let chosen = |platforms: &[&str]| {
        let image = |name: &&str| {
            let parts: Vec<&str> = name.split('/').collect();
            let platform =
                json!({"os": parts[0], "architecture": parts[1], "variant": parts.get(2)});
            json!({"digest": name, "platform": platform})
        };
        let index = json!({"manifests": platforms.iter().map(image).collect::<Value>()});
        choose(&index, None).ok().map(|it| it["digest"].clone())
    };
    for (platforms, best) in [
        (["linux/arm64", "linux/amd64/v1", "linux/amd64/v2"], 1),
        (["windows/amd64", "linux/amd64/v3", "linux/amd64"], 2),
        (["linux/amd64/v2", "linux/amd64/v3", "unknown/unknown"], 0),
    ] {
        assert_eq!(chosen(&platforms).unwrap(), platforms[best]);
    }
    assert_eq!(chosen(&["linux/arm64"]), None);
}
