//! Where credentials for S3 come from. Every service is a mock on loopback, named by a variable.

use std::sync::mpsc::{Receiver, channel};

use rstore_tests::{Ran, Reply, Request, Server, Site};

const CONFIG: &str = "
[profile site]
region = eu-north-1
[profile role]
role_arn = arn:aws:iam::1:role/a
source_profile = site
[profile command]
credential_process = cat keys.json
[profile broken]
credential_process = echo hush
";

fn keys(id: &str, end: &str) -> String {
    format!(
        r#"{{"AccessKeyId": "{id}", "SecretAccessKey": "hush", "Token": "t", "Expiration": "{end}-01-01T00:00:00Z"}}"#
    )
}

fn assumed(action: &str, id: &str) -> String {
    format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>
         <SecretAccessKey>hush</SecretAccessKey><SessionToken>t</SessionToken>
         <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"
    )
}

fn issue(request: &Request) -> Option<String> {
    let (signature, body) = (request.header("authorization"), &request.body);
    let has_session = request.header("x-aws-ec2-metadata-token") == "session";
    Some(match request.path.rsplit('/').next()? {
        "sts" if body.contains("WebIdentityToken=proof") => {
            assumed("AssumeRoleWithWebIdentity", "WEB")
        }
        "sts" if signature.contains("=FILE/") && body.contains("role%2Fa") => {
            assumed("AssumeRole", "ROLE")
        }
        "container" if signature == "proof" => keys("CONTAINER", "2999"),
        "token" => "session".to_owned(),
        "" if has_session => "node".to_owned(),
        "node" if has_session => keys("INSTANCE", "2999"),
        _ => return None,
    })
}

struct Cloud {
    site: Site,
    url: String,
    /// Of the requests to the bucket, which is busy once if its folder is `busy`.
    signatures: Receiver<String>,
}

impl Cloud {
    fn start() -> Self {
        let (seen, signatures) = channel();
        let mut was_busy = false;
        let server = Server::watching(move |request| {
            let Some(file) = request.path.strip_prefix("/bucket/") else {
                return issue(request).map_or(Reply::Status(403), |text| Reply::Body(text.into()));
            };
            seen.send(request.header("authorization").to_owned())
                .unwrap();
            match file {
                "busy/format" if !std::mem::replace(&mut was_busy, true) => Reply::Busy,
                "open/format" => Reply::Part(b"version = 1".into(), 0, 99),
                _ => Reply::Status(403),
            }
        });
        let site = Site::default();
        site.write(".aws/config", CONFIG);
        site.write(
            ".aws/credentials",
            "[site]\naws_access_key_id = FILE\naws_secret_access_key = hush",
        );
        site.write("keys.json", keys("COMMAND", "2999"));
        site.write("token", "proof\n");
        let url = format!("http://{}", server.address);
        Self {
            site,
            url,
            signatures,
        }
    }

    fn ask(&self, variables: &str, folder: &str) -> Ran {
        let ran = self.site.sh(&format!(
            "url={}; export AWS_ENDPOINT_URL=$url AWS_ENDPOINT_URL_STS=$url/sts AWS_EC2_METADATA_DISABLED=true {variables}
             rstore release remove stable --from s3://bucket/{folder}",
            self.url
        ));
        ran.exits(1).never_says("hush")
    }
}

#[test]
fn requests_are_signed_as_the_aws_command_would_sign_them() {
    let cloud = Cloud::start();
    for (variables, id, origin) in [
        ("AWS_PROFILE=site", "FILE", "profile site"),
        ("AWS_PROFILE=role", "ROLE", "profile role"),
        ("AWS_PROFILE=command", "COMMAND", "profile command"),
        (
            "AWS_ROLE_ARN=a AWS_WEB_IDENTITY_TOKEN_FILE=token",
            "WEB",
            "AWS_ROLE_ARN",
        ),
        (
            "AWS_CONTAINER_CREDENTIALS_FULL_URI=$url/container AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token",
            "CONTAINER",
            "container's role",
        ),
        (
            "AWS_EC2_METADATA_SERVICE_ENDPOINT=$url AWS_EC2_METADATA_DISABLED=",
            "INSTANCE",
            "instance's role",
        ),
    ] {
        cloud.ask(variables, "closed").says("403").says(origin);
        let signature = cloud.signatures.try_recv().unwrap();
        assert!(signature.contains(&format!("={id}/")), "{signature}");
        assert_eq!(signature.contains("eu-north-1"), id == "FILE");
    }
    cloud.ask("", "closed").says("no credentials were found");
    assert_eq!(cloud.signatures.try_recv().unwrap(), "");
    cloud
        .ask("AWS_PROFILE=broken", "closed")
        .says("no credentials from the AWS profile broken");
}

#[test]
fn keys_are_asked_for_again_only_when_they_expire() {
    let cloud = Cloud::start();
    cloud.site.write(
        "counted",
        "[default]\ncredential_process = sh -c 'echo asked >&2; cat keys.json'",
    );
    for (end, times) in [("2999", 1), ("2001", 2)] {
        cloud.site.write("keys.json", keys("COMMAND", end));
        let ran = cloud.ask("AWS_CONFIG_FILE=counted", "open");
        assert_eq!(ran.stderr.matches("asked\n").count(), times);
    }
}

#[test]
fn a_busy_bucket_is_waited_for() {
    Cloud::start()
        .ask("", "busy")
        .says("waiting 1s")
        .says("403");
}
