use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A file, and a model that is shown parts of it.
#[derive(Default)]
struct Scene {
    lines: Vec<&'static str>,
    seen: Seen,
}

impl Scene {
    fn read(text: &'static str) -> Self {
        let mut scene = Self { lines: text.split(' ').collect(), ..Self::default() };
        scene.show(0..scene.lines.len());
        scene
    }

    fn version(&self) -> Version {
        Version::of(&self.lines.join("\n"))
    }

    fn showing(&self, range: Range<usize>) -> Showing {
        Showing::shown("f", self.version(), range.map(|index| (index, self.lines[index])))
    }

    fn show(&mut self, range: Range<usize>) {
        self.seen.apply(&self.showing(range));
    }

    fn edit(&mut self, range: Range<usize>, new: &[&'static str]) {
        let (before, splice) = (self.version(), Splice { at: range.start, removed: range.len(), added: new.len() });
        self.lines.splice(range, new.iter().copied());
        Showing::edited("f", before, self.version(), vec![splice]).iter().for_each(|showing| self.seen.apply(showing));
    }

    fn anchor(&self, index: usize) -> Anchor {
        Anchor::new(index, self.lines[index])
    }

    fn resolve(&self, from: Anchor, to: Anchor) -> Result<Range<usize>, Refusal> {
        self.seen.view("f", self.version(), &self.lines).resolve(from, to)
    }
}

#[test]
fn anchors_are_stable_and_ignore_trailing_whitespace() {
    assert_eq!([Anchor::new(11, "x = 1"), Anchor::new(11, "x = 1 \t")].map(|anchor| anchor.to_string()), ["12br"; 2]);
}

#[test]
fn only_pairs_of_one_token_are_used() {
    let pairs: BTreeSet<&[u8]> = PAIRS.iter().map(|pair| &pair[..]).collect();
    assert_eq!(pairs.len(), 628);
    assert!(COSTLY.chunks(2).all(|pair| !pairs.contains(pair)));
}

#[test]
fn malformed_anchors_do_not_parse() {
    for text in ["", "12", "ab", "0ab", "12a", "12AB", "12abc", "12é", "99999999999999ab"] {
        assert_eq!(Anchor::split(text), None, "{text}");
    }
}

#[test]
fn old_anchors_follow_their_lines_through_an_edit_above() {
    let mut scene = Scene::read("a { } b { } c { }");
    let (from, to) = (scene.anchor(4), scene.anchor(5));
    scene.edit(0..0, &["z", "{", "}"]);
    assert_eq!(scene.resolve(from, to), Ok(7..9));
}

#[test]
fn an_anchor_shown_for_two_lines_is_refused_until_that_is_settled() {
    let mut scene = Scene::read("a { } b { }");
    let brace = scene.anchor(2);
    scene.edit(0..0, &["z", "{", "}"]);
    scene.show(0..4);
    assert_eq!(scene.resolve(brace, brace), Err(Refusal::Ambiguous(vec![2..3, 5..6])));
    scene.seen.apply(&scene.showing(0..7).settling());
    assert_eq!(scene.resolve(brace, brace), Ok(2..3));
}

#[test]
fn a_range_is_refused_if_its_middle_changed_or_was_never_shown() {
    let mut scene = Scene::read("{ a b }");
    let (from, to) = (scene.anchor(0), scene.anchor(3));
    scene.edit(1..2, &[]);
    assert_eq!(scene.resolve(from, to), Err(Refusal::Changed(0..3)));

    scene.seen = Seen::default();
    scene.show(0..1);
    scene.show(2..3);
    assert_eq!(scene.resolve(scene.anchor(0), scene.anchor(2)), Err(Refusal::Unseen(0..3)));
}

#[test]
fn a_look_alike_that_someone_else_slid_into_place_is_refused() {
    let mut scene = Scene::read("a { 0 } b { 0 }");
    let zero = scene.anchor(2);
    scene.lines.drain(..4);
    assert_eq!(scene.resolve(zero, zero), Err(Refusal::Changed(2..3)));
}

#[test]
fn a_distant_change_by_someone_else_leaves_anchors_working() {
    let mut scene = Scene::read("a { 0 } b { 0 }");
    let zero = scene.anchor(2);
    scene.lines.push("c");
    assert_eq!(scene.resolve(zero, zero), Ok(2..3));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Lines are drawn from four texts, so look-alikes abound, and each has an identity that px cannot see.
    #[test]
    fn an_anchor_means_its_own_line_or_nothing(
        steps in prop::collection::vec((0..40_usize, 0..3_usize, prop::collection::vec(0..4_usize, 0..5)), 1..12),
    ) {
        let mut scene = Scene::read("a } } b  } a  } b } }");
        let mut ids: Vec<usize> = (0..scene.lines.len()).collect();
        let mut results: Vec<Vec<(Anchor, usize)>> = vec![ids.iter().map(|&id| (scene.anchor(id), id)).collect()];
        for (step, (at, removed, new)) in steps.iter().enumerate() {
            let at = at % (ids.len() + 1);
            let range = at..(at + removed).min(ids.len());
            scene.edit(range.clone(), &new.iter().map(|&text| ["a", "b", "}", ""][text]).collect::<Vec<_>>());
            ids.splice(range, (0..new.len()).map(|offset| 100 * (step + 1) + offset));
            let shown = at.saturating_sub(1)..(at + new.len() + 1).min(ids.len());
            scene.show(shown.clone());
            results.push(shown.map(|index| (scene.anchor(index), ids[index])).collect());
        }
        for result in &results {
            for (start, &(from, first)) in result.iter().enumerate() {
                for &(to, last) in result[start..].iter().filter(|(_, last)| ids.contains(&first) && ids.contains(last)) {
                    if let Ok(range) = scene.resolve(from, to) {
                        prop_assert_eq!((ids[range.start], ids[range.end - 1]), (first, last));
                    }
                }
            }
        }

        scene.seen.compacted();
        scene.show(0..ids.len() / 2);
        let stored = serde_json::to_string(&scene.seen.snapshot()).unwrap();
        let mut rebuilt = Seen::default();
        serde_json::from_str::<Vec<Showing>>(&stored).unwrap().iter().for_each(|showing| rebuilt.apply(showing));
        prop_assert_eq!(rebuilt, scene.seen);
    }
}
