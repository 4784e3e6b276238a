//! A recipe file's options: its `defaults`, overruled by what the user gave.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use starlark::values::dict::DictRef;
use starlark::values::list::ListRef;
use starlark::values::structs::AllocStruct;
use starlark::values::{Heap, UnpackValue, Value};

use crate::Options;
use crate::{Error, GfxSet};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum OptionValue {
    Text(String),
    Switch(bool),
    Number(i64),
    List(Vec<String>),
}

pub(crate) type Values = BTreeMap<String, OptionValue>;

impl OptionValue {
    fn unpack(value: Value<'_>) -> Option<Self> {
        if let Some(list) = ListRef::from_value(value) {
            let items = list.iter().map(|item| item.unpack_str().map(str::to_owned));
            return items.collect::<Option<_>>().map(Self::List);
        }
        let text = value.unpack_str().map(|text| Self::Text(text.to_owned()));
        text.or(value.unpack_bool().map(Self::Switch))
            .or_else(|| i64::unpack_value(value).ok()?.map(Self::Number))
    }

    /// Reads `text` as a value of this one's type.
    fn overruled(&self, name: &str, text: &str) -> Result<Self, Error> {
        let wrong = |expected: &'static str| Error::OptionValue {
            name: name.to_owned(),
            expected,
            text: text.to_owned(),
        };
        Ok(match self {
            Self::Text(_) => Self::Text(text.to_owned()),
            Self::Number(_) => Self::Number(text.parse().map_err(|_| wrong("a whole number"))?),
            Self::List(_) => Self::List(text.split_terminator(',').map(str::to_owned).collect()),
            Self::Switch(_) => match text.to_lowercase().as_str() {
                "on" | "true" | "yes" | "1" => Self::Switch(true),
                "off" | "false" | "no" | "0" => Self::Switch(false),
                _ => return Err(wrong("on or off")),
            },
        })
    }
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Switch(on) => f.write_str(if *on { "on" } else { "off" }),
            Self::Number(number) => number.fmt(f),
            Self::List(items) => f.write_str(&items.join(",")),
        }
    }
}

/// Every recipe file has the option `gfx`, declared or not.
pub(crate) fn read_defaults(file: &str, defaults: Option<Value<'_>>) -> Result<Values, Error> {
    let wrong = || {
        Error::Recipe(format!(
            "{file}: `defaults` must map names to strings, numbers, booleans or lists of strings"
        ))
    };
    let mut values = Values::new();
    if let Some(defaults) = defaults {
        for (name, value) in DictRef::from_value(defaults).ok_or_else(wrong)?.iter() {
            let name = name.unpack_str().ok_or_else(wrong)?;
            values.insert(
                name.to_owned(),
                OptionValue::unpack(value).ok_or_else(wrong)?,
            );
        }
    }
    let gfx: GfxSet = values
        .get("gfx")
        .map(ToString::to_string)
        .unwrap_or_default()
        .parse()?;
    values.insert("gfx".to_owned(), OptionValue::List(gfx.targets()));
    Ok(values)
}

impl Options {
    pub(crate) fn overrule(&self, file: &str, defaults: &Values) -> Result<Values, Error> {
        let mut values = defaults.clone();
        let mut gfx = self.gfx.clone();
        let kept = self
            .kept
            .iter()
            .filter(|(name, _)| defaults.contains_key(*name));
        for (name, text) in kept.chain(&self.set) {
            let default = defaults.get(name).ok_or_else(|| Error::Unknown {
                file: file.to_owned(),
                kind: "option",
                name: name.clone(),
                known: defaults.keys().cloned().collect(),
            })?;
            if name == "gfx" {
                gfx = Some(text.parse()?);
            }
            values.insert(name.clone(), default.overruled(name, text)?);
        }
        values.extend(gfx.map(|gfx| ("gfx".to_owned(), OptionValue::List(gfx.targets()))));
        Ok(values)
    }
}

pub(crate) fn to_starlark<'v>(values: &Values, heap: Heap<'v>) -> Value<'v> {
    heap.alloc(AllocStruct(values.iter().map(|(name, value)| {
        let value = match value {
            OptionValue::Text(text) => heap.alloc(text.as_str()),
            OptionValue::Switch(on) => Value::new_bool(*on),
            OptionValue::Number(number) => heap.alloc(*number),
            OptionValue::List(items) => heap.alloc(items.clone()),
        };
        (name.as_str(), value)
    })))
}
