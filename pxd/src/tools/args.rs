//! A tool call's arguments, forgiving the slips that leave no doubt about what was meant.
//!
//! This is for execution only: the transcript keeps the raw string. Broken JSON is never repaired.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// Reading an argument takes it out.
#[derive(Debug, Clone, Default)]
pub struct Args(Map<String, Value>);

impl Args {
    pub fn parse(raw: &str) -> Result<Self, String> {
        if raw.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut value =
            serde_json::from_str(raw).map_err(|error| format!("the arguments are not valid JSON: {error}"))?;
        loop {
            value = match value {
                Value::String(inner) => serde_json::from_str(&inner).unwrap_or(Value::Bool(false)),
                Value::Object(mut map) if map.len() == 1 && map.contains_key("arguments") => {
                    map.remove("arguments").unwrap_or_default()
                }
                Value::Object(map) => return Ok(Self(map)),
                Value::Null => return Ok(Self::default()),
                _ => return Err("the arguments must be a JSON object".into()),
            }
        }
    }

    pub fn text(&mut self, name: &str) -> Result<String, String> {
        self.optional_text(name)?.ok_or_else(|| {
            let given: Vec<&str> = self.0.keys().map(String::as_str).take(8).collect();
            if given.is_empty() {
                format!("`{name}` is required")
            } else {
                format!("`{name}` is required; got {}", given.join(", "))
            }
        })
    }

    pub fn optional_text(&mut self, name: &str) -> Result<Option<String>, String> {
        match self.take_if(name, |_| true) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(scalar @ (Value::Number(_) | Value::Bool(_))) => Ok(Some(scalar.to_string())),
            Some(_) => Err(format!("`{name}` must be a string")),
        }
    }

    /// A blank string counts as absent.
    pub fn filled(&mut self, name: &str) -> Result<Option<String>, String> {
        Ok(self.optional_text(name)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn number(&mut self, name: &str) -> Result<Option<u64>, String> {
        let number = match self.take_if(name, |_| true) {
            None => return Ok(None),
            Some(Value::String(text)) if is_blank(&text) => return Ok(None),
            Some(Value::String(text)) => text.trim().parse().ok(),
            Some(other) => other.as_f64(),
        };
        let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole.map(|number| Some(number as u64)).ok_or_else(|| format!("`{name}` must be a whole number, 0 or more"))
    }

    /// A number of things, where 0 counts as absent.
    pub fn count(&mut self, name: &str) -> Result<Option<usize>, String> {
        Ok(self.number(name)?.filter(|&number| number > 0).map(|number| number as usize))
    }

    /// False when absent.
    pub fn flag(&mut self, name: &str) -> Result<bool, String> {
        match self.optional_text(name).map(|text| text.unwrap_or_default().trim().to_lowercase()).as_deref() {
            Ok("true" | "1") => Ok(true),
            Ok(text) if matches!(text, "false" | "0") || is_blank(text) => Ok(false),
            _ => Err(format!("`{name}` must be true or false")),
        }
    }

    /// Takes an argument that is there, is not null, and is `wanted`.
    pub fn take_if(&mut self, name: &str, wanted: fn(&Value) -> bool) -> Option<Value> {
        self.0.get(name).filter(|value| !value.is_null() && wanted(value))?;
        self.0.remove(name)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// Adds an argument that follows from others. It is an error if the call has given it another value.
    pub fn supply(&mut self, name: &str, value: Value) -> Result<(), String> {
        match self.0.insert(name.into(), value.clone()) {
            Some(given) if !given.is_null() && given != value => {
                Err(format!("`{name}` contradicts the rest of the call, so nothing was done"))
            }
            _ => Ok(()),
        }
    }

    /// Gives an argument another name, unless that name has a different value already.
    pub fn rename(&mut self, from: &str, to: &str) {
        let is_free = self.0.get(to).is_none_or(|there| there.is_null() || Some(there) == self.0.get(from));
        if is_free && let Some(value) = self.take_if(from, |_| true) {
            self.set(to, value);
        }
    }

    /// Refuses the arguments that `tool` has not read. Dropping one could make the call do something else.
    pub fn refuse_the_rest(&self, tool: &str) -> Result<(), String> {
        let unknown = self.0.iter().filter(|(_, value)| !value.is_null()).take(8);
        let names: Vec<_> = unknown.map(|(name, _)| format!("`{name:.40}`")).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(format!("{tool} does not take {}, so nothing was done", names.join(" or ")))
    }

    /// The arguments that are text, by name.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    /// JSON with the keys sorted at every depth, so that equal calls compare equal.
    pub fn canonical(&self) -> String {
        sorted(&Value::Object(self.0.clone())).to_string()
    }
}

fn is_blank(text: &str) -> bool {
    matches!(text.trim(), "" | "null")
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let in_order: BTreeMap<_, _> = map.iter().collect();
            in_order.into_iter().map(|(key, value)| (key.clone(), sorted(value))).collect()
        }
        Value::Array(items) => items.iter().map(sorted).collect(),
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn wrapped_and_twice_encoded_arguments_mean_the_same() {
        let plain = json!({"b": {"y": 1, "x": 2}, "a": "1"});
        for raw in [
            plain.clone(),
            json!(plain.to_string()),
            json!({"arguments": plain}),
            json!({"arguments": plain.to_string()}),
        ] {
            assert_eq!(Args::parse(&raw.to_string()).unwrap().canonical(), r#"{"a":"1","b":{"x":2,"y":1}}"#);
        }
    }

    #[test]
    fn scalars_are_taken_in_either_spelling_and_null_is_absent() {
        let mut args = Args::parse(r#"{"n": " 12", "f": 3.0, "yes": "True", "after": 0, "none": null}"#).unwrap();
        assert_eq!([args.number("n"), args.number("f"), args.number("none")], [Ok(Some(12)), Ok(Some(3)), Ok(None)]);
        assert_eq!([args.flag("yes"), args.flag("none")], [Ok(true), Ok(false)]);
        assert_eq!(args.text("after"), Ok("0".into()));
    }

    #[test]
    fn what_is_in_doubt_is_an_error() {
        for raw in [r#"{"content": "cut of"#, "[1]", r#""words""#] {
            assert!(Args::parse(raw).is_err(), "{raw}");
        }
        let mut args = Args::parse(r#"{"file": [-1]}"#).unwrap();
        assert_eq!(args.text("path"), Err("`path` is required; got file".into()));
        assert!(args.clone().text("file").is_err() && args.clone().number("file").is_err());
        assert!(args.flag("file").is_err());
    }
}
