//! An OCI image layout: a base image's layers, and one more.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::write::GzEncoder;
use oci_spec::image::{
    ANNOTATION_REF_NAME, Arch, Descriptor, ImageIndex, ImageManifest, MediaType, Os, Platform,
    Sha256Digest,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Entry, FOLDER_MODE, Image};
use crate::{Error, IoContext, Result, disk};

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

fn digest(hash: Sha256) -> Sha256Digest {
    let hex = HEXLOWER.encode(&hash.finalize());
    hex.parse().expect("it is a SHA-256")
}

fn tag_of(image: &Descriptor) -> Option<&str> {
    Some(image.annotations().as_ref()?.get(ANNOTATION_REF_NAME)?)
}

struct OciLayout<'a>(&'a Path);

impl OciLayout<'_> {
    fn blob(&self, descriptor: &Descriptor) -> PathBuf {
        let digest = descriptor.digest();
        self.0
            .join(format!("blobs/{}/{}", digest.algorithm(), digest.digest()))
    }

    fn read(&self, descriptor: &Descriptor) -> io::Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.blob(descriptor))?)?)
    }

    /// Returns the new blob's descriptor.
    fn add(
        &self,
        kind: MediaType,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Descriptor> {
        let partial = self.0.join("partial");
        let file = disk::create_file(&partial, 0o644)?;
        let mut output = Hashing(BufWriter::new(&file), Sha256::new());
        write(&mut output)?;
        output.flush()?;
        file.sync_all()?;
        let size = file.metadata()?.len();
        let descriptor = Descriptor::new(kind, size, digest(output.1));
        fs::rename(partial, self.blob(&descriptor))?;
        Ok(descriptor)
    }

    fn add_json(&self, kind: MediaType, value: &Value) -> io::Result<Descriptor> {
        self.add(kind, |output| Ok(serde_json::to_writer(output, value)?))
    }

    /// The manifest of its x86-64 image that has this tag.
    fn manifest(&self, mut tag: Option<&str>) -> io::Result<ImageManifest> {
        let mut found = serde_json::from_slice(&fs::read(self.0.join("index.json"))?)?;
        for _ in 0..MAX_NESTING {
            let index: ImageIndex = serde_json::from_value(found)?;
            found = self.read(choose(index.manifests(), tag.take())?)?;
            if !found["manifests"].is_array() {
                return Ok(serde_json::from_value(found)?);
            }
        }
        Err(io::Error::other(format!(
            "its indexes are nested over {MAX_NESTING} deep"
        )))
    }
}

/// Of an image's variants, the first that every x86-64 node can run, or else the first.
fn choose<'a>(images: &'a [Descriptor], tag: Option<&str>) -> io::Result<&'a Descriptor> {
    let fits = |it: &Platform| *it.architecture() == Arch::Amd64 && *it.os() == Os::Linux;
    let tagged = images
        .iter()
        .filter(|it| tag.is_none() || tag_of(it) == tag);
    let fitting = Vec::from_iter(tagged.filter(|it| it.platform().iter().all(fits)));
    let first = fitting
        .first()
        .ok_or(io::Error::other("it has no such image for x86-64"))?;
    if fitting.iter().any(|it| tag_of(it) != tag_of(first)) {
        return Err(io::Error::other(
            "it has several images; name one, as DIR:TAG",
        ));
    }
    let is_plain = |it: &Platform| it.variant().iter().all(|variant| variant == "v1");
    let plain = fitting.iter().find(|it| it.platform().iter().all(is_plain));
    Ok(plain.unwrap_or(first))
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
            // Not as the specification's type, which would drop what Docker adds to it.
            let config = base.read(manifest.config())?;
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
        manifest: &ImageManifest,
        mut config: Value,
    ) -> io::Result<()> {
        fs::create_dir_all(new.0.join("blobs/sha256"))?;
        for layer in manifest.layers() {
            let mut input = fs::File::open(base.blob(layer))?;
            let copy = new.add(MediaType::ImageLayer, |output| {
                io::copy(&mut input, output).map(drop)
            })?;
            if copy.digest() != layer.digest() {
                let digest = layer.digest();
                return Err(io::Error::other(format!("the base's {digest} is damaged")));
            }
        }
        let mut plain = Sha256::new();
        let layer = new.add(MediaType::ImageLayerGzip, |output| {
            let gzip = GzEncoder::new(output, Compression::new(3));
            let Hashing(gzip, hash) = self.write_tar(Hashing(gzip, Sha256::new()))?;
            plain = hash;
            gzip.finish().map(drop)
        })?;
        config["rootfs"]["diff_ids"] = extended(
            &config["rootfs"]["diff_ids"],
            json!(oci_spec::image::Digest::from(digest(plain))),
        );
        if config["history"].is_array() {
            config["history"] =
                extended(&config["history"], json!({"created_by": "rstore export"}));
        }
        config["config"]["Env"] = self.with_path(&config["config"]["Env"]);
        let mut extended = manifest.clone();
        extended
            .set_media_type(Some(MediaType::ImageManifest))
            .set_annotations(None);
        extended.set_config(new.add_json(MediaType::ImageConfig, &config)?);
        extended.set_subject(None).set_artifact_type(None);
        extended.layers_mut().push(layer);
        let mut image = new.add_json(MediaType::ImageManifest, &json!(extended))?;
        image.set_annotations(Some([(ANNOTATION_REF_NAME.into(), "latest".into())].into()));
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
            let mut image = Descriptor::new(MediaType::ImageManifest, 0, digest(Sha256::new()));
            image.set_platform(serde_json::from_value(platform).unwrap());
            image
        };
        let images = Vec::from_iter(platforms.iter().map(image));
        let best = choose(&images, None).ok()?;
        Some(platforms[images.iter().position(|it| it == best)?].to_owned())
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
