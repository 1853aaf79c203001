//! Changed code that none of the commands test.

use px_ecosystems::language_of;
use px_proto::Proof;

/// The files among `changed_code` in a language that is not among `tested_languages`. None stands for all languages.
pub fn unchecked_code(changed_code: &[String], tested_languages: Option<&[String]>, proof: &Proof) -> Vec<String> {
    let Some(tested) = tested_languages else { return Vec::new() };
    let is_left_out =
        |path: &&String| language_of(path).is_some_and(|language| !tested.iter().any(|it| it == language));
    let left_out: Vec<String> = changed_code.iter().filter(is_left_out).cloned().collect();
    // If nothing else changed, a test that needs the change does reach that code, as one that drives a browser would.
    if proof.is_proven() && left_out.len() == changed_code.len() { Vec::new() } else { left_out }
}
