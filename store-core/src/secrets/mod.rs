//! What must reach no object, record or message: signing keys and URLs' passwords.

pub(crate) mod address;
pub(crate) mod key;
