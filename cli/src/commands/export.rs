use std::path::{Path, PathBuf};

use rstore_core::cache::SecretKey;
use rstore_core::{Image, ObjectId};
use serde_json::json;

use crate::args::building::Tops;
use crate::error::{CommandError, Result};
use crate::output::{print, print_json, say};
use crate::settings::context::Context;

/// Build targets, and write their closures as a signed archive or as an image
#[derive(clap::Args)]
pub struct Args {
    /// What to write, such as rocm.tar.zst
    #[arg(long, short = 'o', alias = "output", value_name = "FILE")]
    to: PathBuf,
    #[arg(long, default_value = "tar")]
    format: Format,
    /// Sign the archive with this key
    #[arg(long, value_name = "SECRET_KEY_FILE", conflicts_with_all = ["at", "base"])]
    key: Option<PathBuf>,
    /// Where the image is mounted, or lies in the container [default for oci: /opt/rstore]
    #[arg(long, value_name = "PATH")]
    at: Option<PathBuf>,
    /// The OCI layout of the image to add to
    #[arg(long, value_name = "DIR[:TAG]")]
    base: Option<String>,
    #[command(flatten)]
    tops: Tops,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tar,
    Squashfs,
    Oci,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let image = |at: &Path| -> Result<Image> {
        let tops = args.tops.realise(context, &store)?.into_iter();
        let objects: Vec<ObjectId> = tops.map(|(id, _)| id).collect();
        Ok(Image::new(&store, &objects, at)?)
    };
    match (args.format, &args.key, &args.at, &args.base) {
        (Format::Tar, Some(key), ..) => {
            if args
                .to
                .extension()
                .is_none_or(|extension| extension != "zst")
            {
                say("note: this writes a .tar.zst; --format chooses an image");
            }
            let key = SecretKey::read(key)?;
            store
                .archives()
                .export(&args.tops.realise(context, &store)?, &key, &args.to)?;
        }
        (Format::Squashfs, _, Some(at), None) => image(at)?.write_squashfs(&args.to)?,
        (Format::Oci, _, at, Some(base)) => {
            let (folder, tag) = base.split_once(':').unzip();
            let image = image(at.as_deref().unwrap_or(Path::new("/opt/rstore")))?;
            image.write_oci(&args.to, Path::new(folder.unwrap_or(base)), tag)?;
        }
        (format, ..) => {
            let needs = match format {
                Format::Tar => "an archive needs --key SECRET_KEY_FILE",
                Format::Squashfs => "a squashfs image needs --at PATH, and takes no --base",
                Format::Oci => "an OCI image needs --base DIR[:TAG]",
            };
            return Err(
                CommandError::wrong_request(needs).hint("--format chooses tar, squashfs or oci")
            );
        }
    }
    match context.json {
        true => print_json(&json!({"path": args.to.to_string_lossy()})),
        false => print(args.to.display()),
    }
}
