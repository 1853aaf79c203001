//! A goal's plan, as people and the planner write it: the goal, and then a `##` heading for each step.

use px_base::text::{Pattern, pattern};
use px_proto::{Error, Result};

const MAX_BYTES: usize = 100 << 10;
const MAX_STEPS: usize = 30;
const MAX_NAME_CHARS: usize = 80;
/// What `after:` says of a step that follows no other.
const NONE: &str = "none";

#[derive(Debug, PartialEq)]
pub struct Plan {
    /// The text before the first step.
    pub goal: String,
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub struct Step {
    pub name: String,
    /// The names of the steps that it follows, as their headings have them.
    pub after: Vec<String>,
    pub text: String,
}

/// A step before its lines are understood.
struct Section<'a> {
    name: &'a str,
    heading: usize,
    lines: Vec<Line<'a>>,
}

struct Line<'a> {
    number: usize,
    text: &'a str,
    in_code: bool,
}

impl Plan {
    /// An error names the line that is at fault.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::usage(format!("the plan is over {} KB", MAX_BYTES >> 10))
                .hint("every step is sent all of it, so put the details in files that it names"));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (goal, sections) = split(&text)?;
        check_names(&sections)?;
        let steps = (0..sections.len()).map(|at| read_step(&sections, at)).collect::<Result<Vec<_>>>()?;
        check_order(&steps, &sections)?;
        Ok(Self { goal, steps })
    }
}

fn split(text: &str) -> Result<(String, Vec<Section<'_>>)> {
    let mut goal = Vec::new();
    let mut sections: Vec<Section> = Vec::new();
    for line in lines(text)? {
        match (heading(&line), sections.last_mut()) {
            (Some(name), _) => sections.push(Section { name, heading: line.number, lines: Vec::new() }),
            (None, Some(section)) => section.lines.push(line),
            (None, None) => goal.push(line.text),
        }
    }
    let goal = goal.join("\n").trim().to_owned();
    match sections.first() {
        None => Err(Error::usage("the plan has no steps").hint("begin each with a line such as `## routes`")),
        Some(first) if goal.is_empty() => {
            Err(fault(first.heading, "no goal comes before the first step", "say above it what the steps are for"))
        }
        Some(_) => Ok((goal, sections)),
    }
}

/// Inside a block of code, `##` and `after:` are only text.
fn lines(text: &str) -> Result<Vec<Line<'_>>> {
    static FENCE: Pattern = pattern!(r"^\s*(```+|~~~+)([^`]*)$");
    let mut lines = Vec::new();
    let mut open: Option<(usize, &str)> = None;
    for (text, number) in text.lines().zip(1..) {
        lines.push(Line { number, text, in_code: open.is_some() });
        let Some((_, [fence, rest])) = FENCE.captures(text).map(|found| found.extract()) else { continue };
        match open {
            None => open = Some((number, fence)),
            Some((_, opening)) if fence.starts_with(opening) && rest.trim().is_empty() => open = None,
            Some(_) => {}
        }
    }
    match open {
        Some((number, fence)) => Err(fault(number, "a block of code never ends", format!("close it with {fence}"))),
        None => Ok(lines),
    }
}

fn heading<'a>(line: &Line<'a>) -> Option<&'a str> {
    let name = line.text.trim().strip_prefix("##")?;
    if line.in_code || name.starts_with('#') {
        return None;
    }
    Some(plain(name.strip_suffix("##").unwrap_or(name)))
}

/// A name without the emphasis, quotes or punctuation around it.
fn plain(name: &str) -> &str {
    name.trim_matches(|c: char| c.is_whitespace() || "`*\"“”.:".contains(c))
}

fn same_name(one: &str, other: &str) -> bool {
    let words = |name: &str| name.split_whitespace().map(str::to_lowercase).collect::<Vec<_>>();
    words(one) == words(other)
}

fn check_names(sections: &[Section]) -> Result<()> {
    if let Some(extra) = sections.get(MAX_STEPS) {
        return Err(fault(
            extra.heading,
            format!("there are more than {MAX_STEPS} steps"),
            "a few large steps do best",
        ));
    }
    for (at, Section { name, heading, .. }) in sections.iter().enumerate() {
        if name.is_empty() || name.chars().count() > MAX_NAME_CHARS || same_name(name, NONE) {
            let hint = format!("give it up to {MAX_NAME_CHARS} characters, other than `{NONE}`");
            return Err(fault(*heading, "this step needs another name", hint));
        }
        if let Some(first) = sections[..at].iter().find(|earlier| same_name(earlier.name, name)) {
            let message = format!("the name `{name}` is taken by the step on line {}", first.heading);
            return Err(fault(*heading, message, "rename one of them"));
        }
    }
    Ok(())
}

fn read_step(sections: &[Section], at: usize) -> Result<Step> {
    static AFTER: Pattern = pattern!(r"^[\s*_`>-]*[Aa][Ff][Tt][Ee][Rr][\s*_]*[:：](.*)$");
    let section = &sections[at];
    let mut after: Option<Vec<String>> = None;
    let mut text: Vec<&str> = Vec::new();
    for line in &section.lines {
        let is_first = text.iter().all(|line| line.trim().is_empty());
        let list = AFTER.captures(line.text).map(|found| found.extract::<1>().1[0]);
        match list.map(|list| resolve(list, sections)) {
            Some(Ok(names)) if !line.in_code => after.get_or_insert_default().extend(names),
            Some(Err(unknown)) if is_first => {
                let known: Vec<_> = sections.iter().map(|section| section.name).collect();
                let hint = format!("say `{NONE}`, or name some of these, with commas between: {}", known.join(", "));
                return Err(fault(line.number, format!("there is no step `{unknown}`"), hint));
            }
            // Further down, such a line may be prose.
            _ => text.push(line.text),
        }
    }
    let above = at.checked_sub(1).map(|above| sections[above].name.to_owned());
    let text = text.join("\n").trim().to_owned();
    Ok(Step {
        name: section.name.into(),
        after: after.unwrap_or_else(|| above.into_iter().collect()),
        text: if text.is_empty() { section.name.into() } else { text },
    })
}

/// The steps that the value of an `after:` names. The error is the first name that is not a step's.
fn resolve<'a>(list: &'a str, sections: &[Section]) -> Result<Vec<String>, &'a str> {
    let find = |name: &'a str| {
        let section = sections.iter().find(|section| same_name(section.name, name));
        section.map(|section| section.name.to_owned()).ok_or(name)
    };
    let list = plain(list);
    if same_name(list, NONE) {
        return Ok(Vec::new());
    }
    // A name may have a comma of its own.
    if let Ok(only) = find(list) {
        return Ok(vec![only]);
    }
    list.trim_end_matches(',').split([',', ';', '，', '、']).map(plain).map(find).collect()
}

/// Fails if some steps wait for each other.
fn check_order(steps: &[Step], sections: &[Section]) -> Result<()> {
    let mut waiting: Vec<&Step> = steps.iter().collect();
    let waits_for = |step: &Step, waiting: &[&Step]| waiting.iter().position(|other| step.after.contains(&other.name));
    while let Some(free) = waiting.iter().position(|step| waits_for(step, &waiting).is_none()) {
        waiting.remove(free);
    }
    if waiting.is_empty() {
        return Ok(());
    }
    // Each step that is left waits for another, so following them leads round.
    let mut path = Vec::new();
    let mut next = 0;
    while !path.contains(&next) {
        path.push(next);
        next = waits_for(waiting[next], &waiting).unwrap_or(next);
    }
    let cycle = path.iter().skip_while(|&&at| at != next).chain([&next]);
    let names: Vec<_> = cycle.map(|&at| waiting[at].name.as_str()).collect();
    let line = sections.iter().find(|section| section.name == names[0]).map_or(1, |section| section.heading);
    let hint = "a step with no `after:` follows the one above it, and `after: none` frees it";
    Err(fault(line, format!("steps wait for each other: {}", names.join(" after ")), hint))
}

fn fault(line: usize, message: impl AsRef<str>, hint: impl Into<String>) -> Error {
    Error::usage(format!("the plan, line {line}: {}", message.as_ref())).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = "# Bookmarks\nSave posts.\n\n## model\nAdd a table.\n\n## help\nafter: none\nDescribe it.\n\n\
                        ## routes\nafter: model, help\nAdd them.\n";

    fn order(text: &str) -> String {
        let steps = Plan::parse(text).unwrap().steps;
        steps.iter().map(|step| format!("{}<{}", step.name, step.after.join("+"))).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_step_follows_the_one_above_unless_it_says_otherwise() {
        let plan = Plan::parse(PLAN).unwrap();
        assert_eq!((plan.goal.as_str(), plan.steps[1].text.as_str()), ("# Bookmarks\nSave posts.", "Describe it."));
        assert_eq!(order(PLAN), "model< help< routes<model+help");
        assert_eq!(order("Goal\n## a\n## b, c\n## d\nafter: b, c"), "a< b, c<a d<b, c");
    }

    #[test]
    fn a_plan_reads_the_same_however_it_was_typed() {
        for (old, new) in [
            ("\n", "\r\n"),
            ("\n", "  \n\n"),
            ("# Book", "\u{feff}# Book"),
            ("## help", "##help ##"),
            ("## help", "  ##\u{a0}**help**:"),
            ("after: model, help", "**After:** `Model`; `help`."),
            ("after: model, help", "- after: model\n- after: help"),
            ("after: none\nDescribe it.", "Describe it.\nafter: None"),
        ] {
            assert_eq!(order(&PLAN.replace(old, new)), order(PLAN), "{new:?}");
        }
    }

    #[test]
    fn code_subheadings_and_prose_are_part_of_their_step() {
        let text = "Show it.\n```md\n## title\nafter: none\n```\n### Test\nAfter: the page has a title.";
        let plan = Plan::parse(&format!("Goal\n## a\n## b\n{text}")).unwrap();
        assert_eq!(plan.steps[1], Step { name: "b".into(), after: vec!["a".into()], text: text.into() });
    }

    #[test]
    fn a_plan_that_cannot_run_is_refused_with_its_line() {
        let too_many: String = (0..=MAX_STEPS).map(|number| format!("\n## s{number}")).collect();
        for (text, message) in [
            (PLAN.replace("none", "routes"), "line 7: steps wait for each other: help after routes after help"),
            (PLAN.replace("none", "help"), "line 7: steps wait for each other: help after help"),
            (PLAN.replace("model, help", "model, oval"), "line 12: there is no step `oval`"),
            (PLAN.replace("## help", "## Model"), "line 7: the name `Model` is taken by the step on line 4"),
            (PLAN.replace("## help", "##"), "line 7: this step needs another name"),
            (PLAN.replace("Add a table.", "```"), "line 5: a block of code never ends"),
            (format!("Goal{too_many}"), "line 32: there are more than 30 steps"),
            ("## a".into(), "line 1: no goal"),
            ("Only a goal.".into(), "no steps"),
        ] {
            let error = Plan::parse(&text).unwrap_err();
            assert!(error.message.contains(message), "{error}");
        }
    }
}
