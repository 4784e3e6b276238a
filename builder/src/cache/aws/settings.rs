//! The `AWS_…` variables and the two files in `~/.aws`. This only decides; it asks nobody.

use std::collections::HashMap;
use std::io;
use std::io::ErrorKind::{NotADirectory, PermissionDenied};
use std::path::PathBuf;

use configparser::ini::Ini;
use rstore_core::disk;

const CONTAINER_SERVICE: &str = "http://169.254.170.2";
const INSTANCE_SERVICE: &str = "http://169.254.169.254";
const MAX_CHAIN: usize = 10;

type Table = HashMap<String, String>;

#[derive(PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub(in crate::cache) enum Source {
    Keys {
        id: String,
        secret: String,
        token: Option<String>,
    },
    /// A command that prints them.
    Process(Vec<String>),
    Role(Box<Role>),
    Container {
        url: String,
        token: Option<String>,
        token_file: Option<String>,
    },
    Instance {
        url: String,
    },
}

#[derive(PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub(in crate::cache) struct Role {
    pub service: String,
    pub region: String,
    pub parameters: Vec<(&'static str, String)>,
    pub proof: Proof,
}

#[derive(PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub(in crate::cache) enum Proof {
    Signature(Source),
    TokenFile(String),
}

#[derive(Default)]
pub(in crate::cache) struct Settings {
    variables: Table,
    profiles: HashMap<String, Table>,
}

impl Settings {
    pub fn of_user() -> io::Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let mut settings = Self {
            variables: std::env::vars_os().filter_map(text).collect(),
            ..Self::default()
        };
        // The second overrules the first.
        for (variable, name) in [
            ("AWS_CONFIG_FILE", "config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ] {
            let path = settings
                .variable(variable)
                .unwrap_or(format!("~/.aws/{name}"));
            let path: PathBuf = match (path.strip_prefix("~/"), std::env::home_dir()) {
                (Some(inside), Some(home)) => home.join(inside),
                _ => path.into(),
            };
            let bytes = match disk::if_present(std::fs::read(&path)) {
                // After `su`, HOME may be another user's, and a service may have none.
                Err(error) if matches!(error.kind(), PermissionDenied | NotADirectory) => Ok(None),
                other => other,
            };
            let read = bytes
                .and_then(|it| settings.read(&String::from_utf8_lossy(&it.unwrap_or_default())));
            read.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
        Ok(settings)
    }

    fn read(&mut self, text: &str) -> io::Result<()> {
        let mut ini = Ini::new_cs();
        // A secret or a command may hold `#` or `;`.
        ini.set_inline_comment_symbols(Some(&[]));
        let sections = ini.read(text.trim_start_matches('\u{feff}').to_owned());
        for (section, keys) in sections.map_err(io::Error::other)? {
            let name = section.strip_prefix("profile ").unwrap_or(&section);
            let keys = keys
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_ascii_lowercase(), value?)));
            let profile = self
                .profiles
                .entry(name.trim().trim_matches('"').to_owned());
            profile
                .or_default()
                .extend(keys.filter(|(_, value)| !value.is_empty()));
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables
            .get(name)
            .filter(|it| !it.is_empty())
            .cloned()
    }

    fn says(&self, variable: &str, word: &str) -> bool {
        self.variable(variable)
            .is_some_and(|it| it.eq_ignore_ascii_case(word))
    }

    fn chosen_profile(&self) -> Option<String> {
        self.variable("AWS_PROFILE")
            .or(self.variable("AWS_DEFAULT_PROFILE"))
    }

    /// The first of the variables that is set, or else the key of the profile.
    fn setting(&self, variables: &[&str], key: &str) -> Option<String> {
        let profile = self
            .profiles
            .get(&self.chosen_profile().unwrap_or("default".into()));
        let set = variables.iter().find_map(|name| self.variable(name));
        set.or_else(|| profile?.get(key).cloned())
    }

    pub fn region(&self) -> String {
        let region = self.setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
        region.unwrap_or("us-east-1".to_owned())
    }

    /// `service` is `S3` or `STS`.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let own = format!("AWS_ENDPOINT_URL_{service}");
        self.setting(&[&own, "AWS_ENDPOINT_URL", "AWS_ENDPOINT"], "endpoint_url")
    }

    /// With where it was found. None means anonymous requests.
    pub fn source(&self) -> Result<Option<(Source, String)>, String> {
        let named = |origin: &str, source: Source| Some((source, origin.to_owned()));
        if self.says("AWS_SKIP_SIGNATURE", "true") {
            return Ok(None);
        }
        if let Some(keys) = self.keys_in_variables()? {
            return Ok(named("AWS_ACCESS_KEY_ID", keys));
        }
        let chosen = self.chosen_profile();
        if let (None, Some(file)) = (&chosen, self.variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
            let key = |key: &str| self.variable(&format!("AWS_{}", key.to_ascii_uppercase()));
            return Ok(named(
                "AWS_ROLE_ARN",
                self.role(&key, Proof::TokenFile(file)),
            ));
        }
        let name = chosen.as_deref().unwrap_or("default");
        if (name != "default" || self.profiles.contains_key(name))
            && let Some(source) = self.profile(name, 0)?
        {
            return Ok(named(&format!("the AWS profile {name}"), source));
        }
        if let Some(source) = self.container() {
            return Ok(named("the container's role", source));
        }
        let is_wanted =
            self.says("AWS_EC2_METADATA_DISABLED", "false") || self.instance_service().is_some();
        let instance = self.instance().filter(|_| is_wanted);
        Ok(instance.and_then(|source| named("the instance's role", source)))
    }

    fn keys_in_variables(&self) -> Result<Option<Source>, String> {
        keys(&|key| self.variable(&key.to_ascii_uppercase())).map_err(|()| {
            "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither".to_owned()
        })
    }

    fn profile(&self, name: &str, depth: usize) -> Result<Option<Source>, String> {
        let profile = self.profiles.get(name).ok_or(format!(
            "neither ~/.aws/config nor ~/.aws/credentials has the profile {name}"
        ))?;
        let key = |key: &str| profile.get(key).cloned();
        let fault = |fault: &str| format!("the AWS profile {name} {fault}");
        let own_keys = keys(&key).map_err(|()| fault("has only half of a key"))?;
        // A profile may name itself as the source of its role.
        if key("role_arn").is_some() && (depth == 0 || own_keys.is_none()) {
            if depth == MAX_CHAIN {
                return Err(fault(&format!("is in a chain of over {MAX_CHAIN} roles")));
            }
            if key("mfa_serial").is_some() {
                return Ok(Some(by_the_aws_command(name)));
            }
            let below = match (key("source_profile"), key("credential_source").as_deref()) {
                (Some(below), _) => self.profile(&below, depth + 1)?,
                (_, Some("Environment")) => self.keys_in_variables()?,
                (_, Some("EcsContainer")) => self.container(),
                (_, Some("Ec2InstanceMetadata")) => self.instance(),
                _ => None,
            };
            let proof = (below.map(Proof::Signature))
                .or(key("web_identity_token_file").map(Proof::TokenFile));
            let proof = proof.ok_or(fault("has a role, and no credentials to assume it with"))?;
            return Ok(Some(self.role(&key, proof)));
        }
        if own_keys.is_some() {
            return Ok(own_keys);
        }
        if let Some(line) = key("credential_process") {
            let words = shlex::split(&line).filter(|words| !words.is_empty());
            let words = words.ok_or(fault("has a credential_process with an open quote"))?;
            return Ok(Some(Source::Process(words)));
        }
        let is_signed_in = ["sso_session", "sso_start_url", "login_session"]
            .iter()
            .any(|it| key(it).is_some());
        Ok(is_signed_in.then(|| by_the_aws_command(name)))
    }

    fn role(&self, key: &dyn Fn(&str) -> Option<String>, proof: Proof) -> Source {
        let region = self.region();
        let parameters = [
            ("RoleArn", key("role_arn")),
            (
                "RoleSessionName",
                key("role_session_name").or(Some("rstore".into())),
            ),
            ("ExternalId", key("external_id")),
            ("DurationSeconds", key("duration_seconds")),
        ];
        let given = |(name, value): (_, Option<String>)| Some((name, value?));
        Source::Role(Box::new(Role {
            service: self
                .endpoint("STS")
                .unwrap_or(format!("https://sts.{region}.amazonaws.com")),
            region,
            parameters: parameters.into_iter().filter_map(given).collect(),
            proof,
        }))
    }

    /// A container's platform sets these variables.
    fn container(&self) -> Option<Source> {
        let variable = |name: &str| self.variable(&format!("AWS_CONTAINER_{name}"));
        let relative =
            variable("CREDENTIALS_RELATIVE_URI").map(|path| format!("{CONTAINER_SERVICE}{path}"));
        Some(Source::Container {
            url: relative.or(variable("CREDENTIALS_FULL_URI"))?,
            token: variable("AUTHORIZATION_TOKEN"),
            token_file: variable("AUTHORIZATION_TOKEN_FILE"),
        })
    }

    fn instance_service(&self) -> Option<String> {
        self.setting(
            &["AWS_EC2_METADATA_SERVICE_ENDPOINT"],
            "ec2_metadata_service_endpoint",
        )
    }

    fn instance(&self) -> Option<Source> {
        let url = self
            .instance_service()
            .unwrap_or(INSTANCE_SERVICE.to_owned());
        (!self.says("AWS_EC2_METADATA_DISABLED", "true")).then_some(Source::Instance { url })
    }
}

/// Fails if there is only half of a key.
fn keys(key: &dyn Fn(&str) -> Option<String>) -> Result<Option<Source>, ()> {
    let token = key("aws_session_token");
    match (key("aws_access_key_id"), key("aws_secret_access_key")) {
        (Some(id), Some(secret)) => Ok(Some(Source::Keys { id, secret, token })),
        (None, None) => Ok(None),
        _ => Err(()),
    }
}

/// Only it keeps the sessions of single sign-on and of second factors.
fn by_the_aws_command(profile: &str) -> Source {
    let words = "aws configure export-credentials --format process --profile".split(' ');
    Source::Process(words.chain([profile]).map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}# Saved on Windows\r
[profile site]\r
region = eu-north-1\r
endpoint_url = https://s3.example.org\r
[site]\r
AWS_ACCESS_KEY_ID=id\r
aws_secret_access_key = a#b;c=\r
[profile role]
role_arn = arn:a
source_profile = site
[profile own]
role_arn = arn:a
source_profile = own
aws_access_key_id = id
aws_secret_access_key = a#b;c=
[profile loop]
role_arn = arn:a
source_profile = loop
[profile run]
credential_process = '/a b' c
[profile sso]
sso_session = a
[profile plain]
region = eu-west-1";

    fn settings(variables: &str) -> Settings {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let mut settings = Settings::default();
        settings
            .variables
            .extend(pairs.map(|(name, value)| (format!("AWS_{name}"), value.into())));
        settings.read(FILE).unwrap();
        settings
    }

    fn source(variables: &str) -> Option<Source> {
        settings(variables).source().unwrap().map(|found| found.0)
    }

    fn site_keys() -> Source {
        let (id, secret, token) = ("id".into(), "a#b;c=".into(), None);
        Source::Keys { id, secret, token }
    }

    #[test]
    fn no_metadata_service_is_chosen_unless_it_is_asked_for() {
        let mock = "EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:1";
        for variables in [
            "",
            "PROFILE=default",
            "PROFILE=plain ACCESS_KEY_ID= CONTAINER_AUTHORIZATION_TOKEN=a",
            "PROFILE=site SKIP_SIGNATURE=true",
            &format!("{mock} EC2_METADATA_DISABLED=true"),
        ] {
            assert_eq!(source(variables), None, "{variables}");
        }
        let url = "http://127.0.0.1:1".into();
        assert_eq!(source(mock), Some(Source::Instance { url }));
    }

    #[test]
    fn variables_overrule_a_profile() {
        let site = settings("PROFILE=site");
        assert_eq!(source("PROFILE=site"), Some(site_keys()));
        assert_eq!(site.region(), "eu-north-1");
        assert_eq!(site.endpoint("S3").unwrap(), "https://s3.example.org");
        let set = "PROFILE=run ACCESS_KEY_ID=id SECRET_ACCESS_KEY=a#b;c=";
        assert_eq!(source(set), Some(site_keys()));
        assert_eq!(settings("PROFILE=site REGION=here").region(), "here");
    }

    #[test]
    fn a_profile_may_name_a_role_or_a_command() {
        for variables in ["PROFILE=role", "PROFILE=own"] {
            let Some(Source::Role(role)) = source(variables) else {
                panic!("{variables} gives no role");
            };
            assert_eq!(role.proof, Proof::Signature(site_keys()));
        }
        let words = vec!["/a b".into(), "c".into()];
        assert_eq!(source("PROFILE=run"), Some(Source::Process(words)));
        assert_eq!(source("PROFILE=sso"), Some(by_the_aws_command("sso")));
    }

    #[test]
    fn a_mistake_does_not_pass_for_no_credentials() {
        for (variables, cause) in [
            ("PROFILE=typo", "has the profile typo"),
            ("PROFILE=loop", "over 10 roles"),
            ("ACCESS_KEY_ID=id", "set both"),
        ] {
            let error = settings(variables).source().unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
