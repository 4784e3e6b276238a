//! Which signatures count. The `pgp` crate reads packets and does the mathematics, and leaves
//! expiry, revocation and the binding of subkeys to its caller.

use std::time::{Duration, SystemTime};

use pgp::composed::{CleartextSignedMessage, Deserializable, DetachedSignature, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{PublicKey, PublicSubkey, Signature, SignatureType, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, PublicParams, Tag, Timestamp, VerifyingKey};

use super::distrust::Distrust;

const RENEW: &str = "get the key's file again from its owner, who may have renewed or replaced it";
const ASK_OWNER: &str = "the repository's owner must sign it again";

/// The pinned keys, as they stand at one time.
pub(super) struct Keyring {
    /// A key may be here twice, as before and after it was renewed or revoked.
    copies: Vec<SignedPublicKey>,
    now: SystemTime,
}

fn fingerprint(key: &impl KeyDetails) -> String {
    format!("{:X}", key.fingerprint())
}

pub(super) fn day(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()[..10].to_owned()
}

/// All that can be read of a binary file, or of each armored block of a text.
fn read_all<T: Deserializable>(file: &[u8]) -> Vec<T> {
    let starts = Vec::from_iter(memchr::memmem::find_iter(file, "-----BEGIN PGP "));
    if starts.is_empty() {
        let items = T::from_bytes_many(file).into_iter().flatten();
        return items.flatten().collect();
    }
    let blocks = starts.into_iter();
    let blocks = blocks.flat_map(|start| T::from_armor_many_buf(&file[start..]));
    // After an error in the armor, each further item is that error again.
    blocks
        .flat_map(|(items, _)| items.map_while(Result::ok))
        .collect()
}

impl Keyring {
    pub fn at(now: SystemTime) -> Self {
        let copies = Vec::new();
        Self { copies, now }
    }

    /// Takes the key with this fingerprint from a file, and none of the others there.
    pub fn add(&mut self, pin: &str, file: &[u8], name: &str) -> Result<(), Distrust> {
        let all: Vec<SignedPublicKey> = read_all(file);
        let (pinned, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|key| fingerprint(key) == pin);
        if !pinned.is_empty() {
            self.copies.extend(pinned);
            return Ok(());
        }
        let owns = |key: &&SignedPublicKey| {
            let mut subkeys = key.public_subkeys.iter();
            subkeys.any(|subkey| fingerprint(&subkey.key) == pin)
        };
        let held = Vec::from_iter(others.iter().map(fingerprint)).join(", ");
        Err(match others.iter().find(owns) {
            Some(primary) => Distrust::new(
                format!("{pin} is a subkey of {}", fingerprint(primary)),
                "pin the primary key, which vouches for its subkeys",
            ),
            None if others.is_empty() => Distrust::new(
                format!("{name} holds no OpenPGP public key"),
                "in `keys`, name a file such as `gpg --export` writes",
            ),
            None => Distrust::new(
                format!("{name} does not hold the key {pin}, but {held}"),
                "compare `keys` with the fingerprint that the repository's owner publishes",
            ),
        })
    }

    /// The text that a file with its signature inside vouches for, and who signed it.
    pub fn open(&self, file: &[u8], name: &str) -> Result<(String, String), Distrust> {
        let (message, _) = CleartextSignedMessage::from_armor(file)
            .map_err(|_| Distrust::changed(format!("{name} is not a signed OpenPGP text")))?;
        let text = message.signed_text();
        let signer = self.any_of(message.signatures(), text.as_bytes(), name)?;
        Ok((text.replace("\r\n", "\n"), signer))
    }

    /// Who made a detached signature of `data`.
    pub fn verify(&self, data: &[u8], signature: &[u8], name: &str) -> Result<String, Distrust> {
        let signatures = read_all::<DetachedSignature>(signature).into_iter();
        let signatures = Vec::from_iter(signatures.map(|it| it.signature));
        self.any_of(&signatures, data, name)
    }

    /// One good signature is enough: archives sign with an old key and a new one at once.
    fn any_of(&self, all: &[Signature], data: &[u8], name: &str) -> Result<String, Distrust> {
        let mut refusal = None;
        for signature in all {
            for copy in &self.copies {
                let key = Certificate::of(&copy.primary_key, self);
                let own = is_by(signature, key.primary).then(|| {
                    self.check(signature, key.primary, data, name)?;
                    may_sign(key.standing()?, key.primary)
                });
                let subkeys = copy.public_subkeys.iter().map(|it| &it.key);
                let by_subkeys = subkeys.filter(|it| is_by(signature, it)).map(|subkey| {
                    self.check(signature, subkey, data, name)?;
                    key.standing()?;
                    may_sign(key.binding(subkey)?, subkey)
                });
                for verdict in own.into_iter().chain(by_subkeys) {
                    match verdict {
                        Ok(()) => return Ok(fingerprint(key.primary)),
                        Err(why) => refusal = refusal.or(Some(why)),
                    }
                }
            }
        }
        Err(refusal.unwrap_or_else(|| strangers(all, name)))
    }

    /// The signature by itself, whatever has become of its key.
    fn check(
        &self,
        signature: &Signature,
        key: &impl VerifyingKey,
        data: &[u8],
        name: &str,
    ) -> Result<(), Distrust> {
        use HashAlgorithm::{Sha3_256, Sha3_512, Sha224, Sha256, Sha384, Sha512};
        let hash = signature.hash_alg().unwrap_or(HashAlgorithm::None);
        if ![Sha224, Sha256, Sha384, Sha512, Sha3_256, Sha3_512].contains(&hash) {
            let problem = format!("{name} is signed with {hash}, which can be forged");
            return Err(Distrust::new(problem, ASK_OWNER));
        }
        require_strong(key)?;
        signature.verify(key, data).map_err(|_| {
            let key = fingerprint(key);
            Distrust::changed(format!("{name} has changed since {key} signed it"))
        })?;
        match self.lapse_of(signature) {
            Some(day) => Err(Distrust::new(
                format!("the signature of {name} expired on {day}"),
                ASK_OWNER,
            )),
            None => Ok(()),
        }
    }

    /// The day on which a lifetime ended, if it has.
    fn lapse(&self, start: Timestamp, life: Option<ExpirationDuration>) -> Option<String> {
        let end = SystemTime::from(start) + Duration::from_secs(life?.as_secs()?.into());
        (end <= self.now).then(|| day(end))
    }

    fn lapse_of(&self, signature: &Signature) -> Option<String> {
        self.lapse(signature.created()?, signature.signature_expiration_time())
    }
}

/// All that the files say of one primary key.
struct Certificate<'a> {
    primary: &'a PublicKey,
    copies: Vec<&'a SignedPublicKey>,
    keyring: &'a Keyring,
}

impl<'a> Certificate<'a> {
    fn of(primary: &'a PublicKey, keyring: &'a Keyring) -> Self {
        let copies = keyring.copies.iter();
        let copies = copies.filter(|it| it.fingerprint() == primary.fingerprint());
        Self {
            primary,
            copies: copies.collect(),
            keyring,
        }
    }

    /// The owner's latest word on the primary key, provided that it is in force.
    fn standing(&self) -> Result<&'a Signature, Distrust> {
        let primary = self.primary;
        require_strong(primary)?;
        let details = || self.copies.iter().map(|copy| &copy.details);
        // Not verified, since it may be by a revoker whose key is not here. Whoever could add a
        // false one could as well spoil the file.
        if details().any(|it| !it.revocation_signatures.is_empty()) {
            return Err(unfit(primary, "is revoked"));
        }
        let on_names = details().flat_map(|it| &it.users).flat_map(|user| {
            user.signatures.iter().filter(move |it| {
                it.typ() != Some(SignatureType::CertRevocation)
                    && (it.verify_certification(primary, Tag::UserId, &user.id)).is_ok()
            })
        });
        let direct = details().flat_map(|it| &it.direct_signatures);
        let direct = direct.filter(|it| it.verify_key(primary).is_ok());
        // Either kind may set the expiry, and one that only names a revoker does not lift it.
        let words = [newest(on_names), newest(direct)];
        for word in words.iter().flatten() {
            self.require_current(word, primary)?;
        }
        let word = words.into_iter().flatten().next();
        word.ok_or_else(|| unfit(primary, "has no signature of its own"))
    }

    /// The primary key's latest word on a subkey, provided that it is in force.
    fn binding(&self, subkey: &PublicSubkey) -> Result<&'a Signature, Distrust> {
        let subkeys = self.copies.iter().flat_map(|copy| &copy.public_subkeys);
        let subkeys = subkeys.filter(|it| it.key.fingerprint() == subkey.fingerprint());
        let words = Vec::from_iter(subkeys.flat_map(|it| &it.signatures));
        if (words.iter()).any(|it| it.typ() == Some(SignatureType::SubkeyRevocation)) {
            return Err(unfit(subkey, "is revoked"));
        }
        let words = words.into_iter();
        let binding =
            newest(words.filter(|it| it.verify_subkey_binding(self.primary, subkey).is_ok()));
        let is_mutual = |binding: &&Signature| {
            let answer = binding.embedded_signature();
            answer.is_some_and(|it| it.verify_primary_key_binding(subkey, self.primary).is_ok())
        };
        let binding = binding.filter(is_mutual).ok_or_else(|| {
            let primary = fingerprint(self.primary);
            unfit(subkey, &format!("is not a signing subkey of {primary}"))
        })?;
        self.require_current(binding, subkey)?;
        Ok(binding)
    }

    fn require_current(&self, word: &Signature, key: &impl KeyDetails) -> Result<(), Distrust> {
        let lapse = (self.keyring).lapse(key.created_at(), word.key_expiration_time());
        match lapse.or_else(|| self.keyring.lapse_of(word)) {
            Some(day) => Err(unfit(key, &format!("expired on {day}"))),
            None => Ok(()),
        }
    }
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|it| it.created().map(Timestamp::as_secs))
}

fn unfit(key: &impl KeyDetails, how: &str) -> Distrust {
    Distrust::new(format!("the key {} {how}", fingerprint(key)), RENEW)
}

fn is_by(signature: &Signature, key: &impl KeyDetails) -> bool {
    signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id())
}

/// A key whose uses are not stated has them all.
fn may_sign(word: &Signature, key: &impl KeyDetails) -> Result<(), Distrust> {
    let mut facts = (word.config().into_iter()).flat_map(|it| it.hashed_subpackets());
    let is_stated = facts.any(|it| matches!(it.data, SubpacketData::KeyFlags(_)));
    match is_stated && !word.key_flags().sign() {
        true => Err(unfit(key, "is not for signing")),
        false => Ok(()),
    }
}

fn require_strong(key: &impl KeyDetails) -> Result<(), Distrust> {
    match key.public_params() {
        // Beside the modulus there are only two lengths and a short exponent.
        PublicParams::RSA(numbers) if numbers.write_len() < 2048 / 8 => {
            Err(unfit(key, "is RSA of under 2048 bits, which can be forged"))
        }
        PublicParams::DSA(_) => Err(unfit(key, "is DSA, which OpenPGP has retired")),
        _ => Ok(()),
    }
}

fn strangers(signatures: &[Signature], name: &str) -> Distrust {
    let issuer = |signature: &Signature| match signature.issuer_fingerprint().first() {
        Some(whole) => Some(format!("{whole:X}")),
        None => Some(
            signature
                .issuer_key_id()
                .first()?
                .to_string()
                .to_uppercase(),
        ),
    };
    match Vec::from_iter(signatures.iter().filter_map(issuer)).join(", ") {
        none if none.is_empty() => {
            Distrust::changed(format!("{name} has no signature that can be read"))
        }
        issuers => Distrust::new(
            format!("{name} is signed by {issuers}, and by no pinned key or subkey of one"),
            "ask the repository's owner for its key's fingerprint; if that is pinned, its file lacks this subkey, so name a newer file",
        ),
    }
}
