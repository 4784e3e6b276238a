//! Getting keys from their source. No answer is quoted in an error, since it may hold them.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Url};
use rstore_core::Address;
use serde::Deserialize;

use super::settings::{Proof, Role, Source};
use crate::download::{Miss, http, patiently};

const MAX_ANSWER: u64 = 1 << 20;
/// The shortest that AWS issues, for keys whose end is in a form that is not understood.
const SHORTEST_LIFE: Duration = Duration::from_secs(15 * 60);

pub(super) struct Issued {
    pub keys: AwsCredential,
    pub expires: Option<SystemTime>,
}

/// What every source gives, as JSON or as XML.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    access_key_id: String,
    secret_access_key: String,
    #[serde(alias = "Token")]
    session_token: Option<String>,
    expiration: Option<String>,
}

impl Source {
    pub(super) fn fetch(&self) -> io::Result<Issued> {
        let answer = self.ask()?;
        // The signer panics on what cannot be in a header.
        let texts = answer.session_token.iter().chain([&answer.access_key_id]);
        if texts
            .into_iter()
            .any(|text| HeaderValue::from_str(text).is_err() || !text.is_ascii())
        {
            return Err(io::Error::other(
                "the key's ID or token holds a stray character",
            ));
        }
        let end = |text: String| {
            humantime::parse_rfc3339(&text).unwrap_or(SystemTime::now() + SHORTEST_LIFE)
        };
        Ok(Issued {
            keys: AwsCredential {
                key_id: answer.access_key_id,
                secret_key: answer.secret_access_key,
                token: answer.session_token,
            },
            expires: answer.expiration.map(end),
        })
    }

    fn ask(&self) -> io::Result<Answer> {
        // These services are on the host's own link, and a proxy must not see their keys.
        let direct = || {
            http::settings()
                .no_proxy()
                .build()
                .map_err(io::Error::other)
        };
        let json = match self {
            Self::Keys { id, secret, token } => {
                return Ok(Answer {
                    access_key_id: id.clone(),
                    secret_access_key: secret.clone(),
                    session_token: token.clone(),
                    expiration: None,
                });
            }
            Self::Role(role) => return role.assume(),
            Self::Process(words) => run(&words[0], &words[1..])?,
            Self::Container {
                url,
                token,
                token_file,
            } => {
                let token = token_file
                    .as_deref()
                    .map(read_token)
                    .transpose()?
                    .or(token.clone());
                let client = direct()?;
                request(url, || {
                    let with_token =
                        |request: RequestBuilder, token| request.header(AUTHORIZATION, token);
                    token.iter().fold(client.get(url), with_token)
                })?
            }
            Self::Instance { url } => ask_instance(&direct()?, url.trim_end_matches('/'))?,
        };
        serde_json::from_str(&json).map_err(|_| no_keys())
    }
}

fn no_keys() -> io::Error {
    io::Error::other("the answer holds no AccessKeyId and SecretAccessKey")
}

fn read_token(file: &str) -> io::Result<String> {
    let token = std::fs::read_to_string(file).map(|text| text.trim().to_owned());
    token.map_err(|error| io::Error::other(format!("cannot read {file}: {error}")))
}

/// It may ask the user something, so it keeps the terminal.
fn run(program: &str, arguments: &[String]) -> io::Result<String> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit());
    let output = command.output();
    let output =
        output.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(io::Error::other(format!(
            "{program} ended with {}",
            output.status
        ))),
    }
}

fn request(url: &str, make: impl Fn() -> RequestBuilder) -> io::Result<String> {
    let answer = patiently(&drop, || {
        let response = http::send(make())?;
        if !response.status().is_success() {
            return Err(Miss::of_status(response.status(), response.headers()));
        }
        let text = io::read_to_string(response.take(MAX_ANSWER));
        text.map_err(|error| Miss::Passing(http::root_cause(&error)))
    });
    answer.map_err(|miss| {
        io::Error::other(format!("{}: {}", Address::from(url), io::Error::from(miss)))
    })
}

fn ask_instance(client: &Client, service: &str) -> io::Result<String> {
    let session = request(service, || {
        let token = client.put(format!("{service}/latest/api/token"));
        token.header("x-aws-ec2-metadata-token-ttl-seconds", 600)
    })?;
    let get = |role: &str| {
        let url = format!("{service}/latest/meta-data/iam/security-credentials/{role}");
        request(&url, || {
            client
                .get(&url)
                .header("x-aws-ec2-metadata-token", session.trim())
        })
    };
    get(get("")?.trim())
}

impl Role {
    fn assume(&self) -> io::Result<Answer> {
        #[derive(Deserialize)]
        struct Response {
            #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
            result: Assumed,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Assumed {
            credentials: Answer,
        }

        let service = Url::parse(&self.service).map_err(io::Error::other)?;
        let mut form = service.clone();
        let mut pairs = form.query_pairs_mut();
        pairs
            .clear()
            .append_pair("Version", "2011-06-15")
            .extend_pairs(&self.parameters);
        match &self.proof {
            Proof::Signature(_) => pairs.append_pair("Action", "AssumeRole"),
            Proof::TokenFile(file) => pairs
                .append_pair("Action", "AssumeRoleWithWebIdentity")
                .append_pair("WebIdentityToken", &read_token(file)?),
        };
        drop(pairs);
        let body = form.query().unwrap_or_default().to_owned();

        let mut signed = HttpRequest::new(body.clone().into());
        *signed.method_mut() = Method::POST;
        *signed.uri_mut() = service.as_str().parse().map_err(io::Error::other)?;
        let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
        signed.headers_mut().insert(CONTENT_TYPE, kind);
        if let Proof::Signature(source) = &self.proof {
            let keys = source.fetch()?.keys;
            AwsAuthorizer::new(&keys, "sts", &self.region).try_authorize(&mut signed, None)?;
        }
        let client = http::client().map_err(io::Error::other)?;
        let xml = request(&self.service, || {
            let post = client.post(service.clone());
            post.headers(signed.headers().clone()).body(body.clone())
        })?;
        let response: Response = quick_xml::de::from_str(&xml).map_err(|_| no_keys())?;
        Ok(response.result.credentials)
    }
}
