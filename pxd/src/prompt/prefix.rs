//! Zone A: the lane, the tools and the system prompt. It is the same for every project.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use px_proto::{Error, ErrorKind, Lane, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reasoning, ToolSet};
use px_base::hash::sha256;

const FLASH: &str = "deepseek-flash";
const PRO: &str = "deepseek-v4-pro";
/// How the ids start under which SGLang, vLLM and NVIDIA serve DeepSeek's weights. They think only when asked.
const WEIGHTS: &str = "deepseek-ai/";
/// The fields by which other servers turn thinking off.
const THINKING_SWITCHES: [&str; 3] = ["thinking", "reasoning", "chat_template_kwargs"];

/// The bytes that open a request, up to and including the system message.
#[derive(Debug, Clone)]
pub struct Prefix {
    pub model: Model,
    pub hash: String,
    text: String,
}

/// What a lane came to when its prefix was made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub lane: Lane,
    pub id: String,
    pub replays_reasoning: bool,
    pub images: bool,
    #[serde(default)]
    pub tools: ToolSet,
}

/// `[lanes.NAME]` in the settings.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaneSettings {
    model: Option<String>,
    extra_body: BTreeMap<String, Value>,
    replay_reasoning: Option<bool>,
    images: Option<bool>,
    tools: Option<ToolSet>,
    pub context_window: Option<NonZeroU64>,
}

impl LaneSettings {
    pub fn names_a_model(&self) -> bool {
        self.model.is_some()
    }

    /// These settings, with the model of `base` wherever they are silent about it.
    pub fn based_on(self, base: Self) -> Self {
        if self.names_a_model() {
            return self;
        }
        Self {
            model: base.model,
            extra_body: base.extra_body.into_iter().chain(self.extra_body).collect(),
            replay_reasoning: self.replay_reasoning.or(base.replay_reasoning),
            images: self.images.or(base.images),
            tools: self.tools,
            context_window: self.context_window.or(base.context_window),
        }
    }

    fn tools(&self, lane: Lane) -> ToolSet {
        self.tools.unwrap_or(if lane == Lane::Shell { ToolSet::Shell } else { ToolSet::All })
    }
}

impl Prefix {
    pub fn new(lane: Lane, settings: &LaneSettings) -> Self {
        let tools = settings.tools(lane);
        Self::build(lane, settings, tools.system_prompt(), Some(tools.json()))
    }

    /// The opening of a side conversation, which has no tools.
    pub fn aside(lane: Lane, settings: &LaneSettings, system: &str) -> Self {
        Self::build(lane, settings, system, None)
    }

    pub fn stored(model: Model, hash: String, text: String) -> Self {
        Self { model, hash, text }
    }

    fn build(lane: Lane, settings: &LaneSettings, system: &str, tools: Option<String>) -> Self {
        let (default_id, effort) = match lane {
            Lane::Fast => (FLASH, None),
            Lane::Think | Lane::Shell => (FLASH, Some("high")),
            Lane::Max => (FLASH, Some("max")),
            Lane::Pro => (PRO, Some("low")),
        };
        let id = settings.model.as_deref().unwrap_or(default_id);
        let deepseek = id.starts_with("deepseek-") && !id.contains('/');
        let switched = THINKING_SWITCHES.iter().any(|switch| settings.extra_body.contains_key(*switch));
        let own_weights = id.starts_with(WEIGHTS) && !switched;

        let mut fields = BTreeMap::from([("stream_options", json!({"include_usage": true}))]);
        if deepseek {
            fields.insert("thinking", json!({"type": if effort.is_some() { "enabled" } else { "disabled" }}));
            fields.extend(effort.map(|effort| ("reasoning_effort", json!(effort))));
        }
        if own_weights {
            fields.insert("chat_template_kwargs", json!({"thinking": effort.is_some()}));
        }
        let own = ["max_tokens", "messages", "temperature", "tools"];
        let extra = settings.extra_body.iter().filter(|(name, _)| !own.contains(&name.as_str()));
        fields.extend(extra.map(|(name, value)| (name.as_str(), value.clone())));
        fields.extend([("model", json!(id)), ("stream", json!(true))]);

        let mut text = String::from("{");
        for (name, mut value) in fields {
            value.sort_all_objects();
            text += &format!("{}:{value},", json!(name));
        }
        text.extend(tools.map(|tools| format!(r#""tools":{tools},"#)));
        text += &format!(r#""messages":[{{"content":{},"role":"system"}}"#, json!(system));

        // Other gateways are sent no switch, so there the model thinks unless `extra_body` says otherwise.
        let reasons = effort.is_some() || !(deepseek || own_weights || switched);
        let name = id.to_lowercase();
        let model = Model {
            lane,
            id: id.into(),
            replays_reasoning: settings.replay_reasoning.unwrap_or(name.contains("deepseek") && reasons),
            images: settings.images.unwrap_or(!name.contains(PRO)),
            tools: settings.tools(lane),
        };
        Self { model, hash: sha256(&text), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn checked_text(&self) -> Result<&str> {
        if sha256(&self.text) == self.hash {
            return Ok(&self.text);
        }
        Err(Error::new(ErrorKind::Storage, format!("prefix snapshot {:.12} is damaged", self.hash))
            .detail("its bytes no longer have the hash that they were stored under")
            .hint("start a new session, which stores the snapshot again"))
    }

    /// Short hashes of the system text and of the tools, to tell which of them changed.
    pub(super) fn part_hashes(&self) -> (String, String) {
        let (before, system) = self.text.rsplit_once(r#""messages":["#).unwrap_or_default();
        let (_, tools) = before.split_once(r#""tools":["#).unwrap_or_default();
        (format!("{:.12}", sha256(system)), format!("{:.12}", sha256(tools)))
    }
}

impl Model {
    pub fn thinks(&self) -> bool {
        self.lane != Lane::Fast
    }

    /// What to do about a server on which it should think and does not.
    pub fn thinking_hint(&self) -> String {
        format!(
            "ask in the server's own way under [lanes.{}] in config.toml, as with \
             `extra_body = {{ chat_template_kwargs = {{ thinking = true }} }}`",
            self.lane
        )
    }

    /// The reasoning that an assistant message carries for this model.
    pub fn reasoning(&self, reasoning: Reasoning) -> Option<Reasoning> {
        (self.replays_reasoning || reasoning.is_signed()).then_some(reasoning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_endpoint_gets_its_own_fields_and_none_of_deepseeks() {
        let settings = "model = 'qwen'\nextra_body = { chat_template_kwargs = { z = 1, enable_thinking = false } }";
        let prefix = Prefix::new(Lane::Think, &toml::from_str(settings).unwrap());
        let opening = r#"{"chat_template_kwargs":{"enable_thinking":false,"z":1},"model":"qwen","stream":true,"stream_options":{"include_usage":true},"tools":["#;
        assert!(prefix.text().starts_with(opening), "{}", prefix.text());
        assert_eq!(prefix.model.reasoning("Hm.".into()), None);
    }

    #[test]
    fn a_server_with_deepseeks_weights_is_asked_to_think_unless_the_settings_say_how() {
        let opening = |lane, more| {
            let settings = toml::from_str(&format!("model = 'deepseek-ai/DeepSeek-V4-Flash'\n{more}")).unwrap();
            Prefix::new(lane, &settings).text().split(r#""model""#).next().unwrap().to_owned()
        };
        assert_eq!(opening(Lane::Think, ""), r#"{"chat_template_kwargs":{"thinking":true},"#);
        assert_eq!(opening(Lane::Fast, ""), r#"{"chat_template_kwargs":{"thinking":false},"#);
        assert_eq!(opening(Lane::Think, "extra_body.reasoning.effort = 'high'"), "{");
    }

    #[test]
    fn deepseeks_models_get_their_reasoning_back_behind_any_gateway() {
        let model = |lane, settings| Prefix::new(lane, &toml::from_str(settings).unwrap()).model;
        assert!(model(Lane::Think, "model = 'deepseek-ai/DeepSeek-V4-Flash'").replays_reasoning);
        assert!(model(Lane::Fast, "model = 'deepseek/deepseek-v4-flash'").replays_reasoning);
        assert!(!model(Lane::Fast, "model = 'a/deepseek'\nextra_body.reasoning.effort = 'none'").replays_reasoning);
        assert!(!model(Lane::Pro, "model = 'deepseek/deepseek-v4-pro'").images);
    }
}
