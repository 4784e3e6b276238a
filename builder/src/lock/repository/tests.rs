//! Signatures on plain data. The end-to-end tests make each kind of key with GnuPG.

use super::distrust::Distrust;
use super::openpgp::Keyring;

const PIN: &str = "154304CDBACF3F9AB836C54262B6E6388354B19B";

/// Made on 2026-01-01 for two years, with a signing subkey for one.
const KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----

mDMEaVW5ABYJKwYBBAHaRw8BAQdAD7Tkv0ZmrWITC2kkImLzWyx3kplPlKGeXPpW
wT6hJiS0DFRlc3QgYXJjaGl2ZYiWBBMWCAA+FiEEFUMEzbrPP5q4NsVCYrbmOINU
sZsFAmlVuQACGwEFCQPCZwAFCwkIBwIGFQoJCAsCBBYCAwECHgECF4AACgkQYrbm
OINUsZt8XQEAr80vsr1z3SWxfVD7EjPTMOVFSbF4sw8LIH42AceJk+wBAMsCa4Qo
dty9kn1annvlFocq24zO2AsTTVXvyz71nVwNuDMEaVW5ABYJKwYBBAHaRw8BAQdA
bWMxFK9m/UW1qWYz4uOj9/Mi1P4t2SbBSAN7GyqAMLKI9QQYFggAJhYhBBVDBM26
zz+auDbFQmK25jiDVLGbBQJpVbkAAhsCBQkB4TOAAIEJEGK25jiDVLGbdiAEGRYI
AB0WIQTjpsX/NVFKZdzQVeQZBdlsoESjJQUCaVW5AAAKCRAZBdlsoESjJYV2AP4k
s/fwftKk2MQMFnnkBlIKOxyFxicvbG/1xCwRTqJ9mwEA48LYTdrImVbVl1XCSPA4
2uEmPIGfqbz7ti2vilrV5w19QAEAiWbHElfskrJNmIe4ovaFFFZn1aovVyB1BCIi
Q6FrLL4BAMiZnElYdPdEh0dIbct1gbLn1LEpu3eXu2OYp2Hblo8B
=/48S
-----END PGP PUBLIC KEY BLOCK-----
";

const SIGNED: &str = "-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA256

Suite: stable
-----BEGIN PGP SIGNATURE-----

iHUEARYIAB0WIQTjpsX/NVFKZdzQVeQZBdlsoESjJQUCaVW5AAAKCRAZBdlsoESj
JSYLAQDmsD4CRZN1uWfEIdqbvIRh8AvTput7pBdMvQILILOZcwEAiYN8U0McJmaz
ie0IWpFv5aF8RCTzmjju4OabIV9wnAY=
=uDN5
-----END PGP SIGNATURE-----
";

fn open(key: &[u8], signed: &[u8], day: &str) -> Result<(String, String), Distrust> {
    let mut keyring = Keyring::at(humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).unwrap());
    keyring.add(PIN, key, "key")?;
    keyring.open(signed, "InRelease")
}

#[test]
fn a_subkey_signs_until_it_or_its_primary_key_expires() {
    let on = |day| open(KEY.as_bytes(), SIGNED.as_bytes(), day);
    assert_eq!(
        on("2026-12-31").unwrap(),
        ("Suite: stable".into(), PIN.into())
    );
    let subkey = on("2027-01-02").unwrap_err().problem;
    assert!(subkey.ends_with("expired on 2027-01-01") && !subkey.contains(PIN));
    let primary = on("2028-01-02").unwrap_err().problem;
    assert_eq!(primary, format!("the key {PIN} expired on 2028-01-01"));
}

#[test]
fn a_key_is_read_as_editors_and_web_pages_leave_it() {
    let saved = format!("\u{feff}Our key:\n\n{KEY}\n{KEY}Regards\n").replace('\n', "\r\n");
    open(saved.as_bytes(), SIGNED.as_bytes(), "2026-06-01").unwrap();
}

#[test]
fn text_beside_what_is_signed_is_refused() {
    for text in [
        format!("Suite: other\n\n{SIGNED}"),
        format!("{SIGNED}\nSuite: other\n"),
    ] {
        assert!(open(KEY.as_bytes(), text.as_bytes(), "2026-06-01").is_err());
    }
}

#[test]
fn no_damage_passes_other_text_or_revives_an_expired_key() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut damaged = |text: &str| {
        let (mut bytes, at) = (text.as_bytes().to_vec(), random.usize(..text.len()));
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            _ => bytes[at] = random.alphanumeric() as u8,
        }
        bytes
    };
    for _ in 0..100 {
        if let Ok((text, _)) = open(KEY.as_bytes(), &damaged(SIGNED), "2026-06-01") {
            assert_eq!(text, "Suite: stable");
        }
        assert!(open(&damaged(KEY), SIGNED.as_bytes(), "2027-06-01").is_err());
    }
}
