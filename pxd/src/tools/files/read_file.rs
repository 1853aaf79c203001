//! `read_file`: lines with anchors, pointing to long runs that the model can still see.

use std::io::ErrorKind;
use std::ops::Range;

use super::document::Document;
use super::lines::Lines;
use super::listing::{Listing, count};
use super::place::{Files, Place};
use super::{disk, walk};
use crate::anchors::{Repeat, Seen, Showing, Version};
use crate::image;
use crate::tools::result::ToolResult;
use crate::tools::tool::ReadFile;

const MAX_LINES: usize = 2000;

pub fn read_file(files: &Files, args: &ReadFile, seen: &Seen) -> Result<ToolResult, String> {
    let place = files.to_read(&args.path)?;
    let start = args.offset.unwrap_or(1).saturating_sub(1) as usize;
    let limit = args.limit.unwrap_or(usize::MAX);
    let bytes = load(files, &place)?;
    if image::is_image(&bytes) {
        return look_at(files, &place, &bytes);
    }
    let text = Document::decode(files, &place, &bytes)?.text;
    let lines = Lines::new(&text);
    match lines.len() {
        0 => Ok(ToolResult::ok("[px: the file is empty]", "empty")),
        total if start >= total => Err(format!("{} has only {}", place.name, count(total, "line"))),
        total => {
            Ok(page(&place.name, &lines, start..start.saturating_add(limit).min(total), seen, files.max_bytes * 5 / 2))
        }
    }
}

/// A file's bytes, or an error that helps to find the right one.
pub fn load(files: &Files, place: &Place) -> Result<Vec<u8>, String> {
    disk::read(place).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => walk::not_found(files, place),
        _ => format!("cannot read {}: {error}", place.name),
    })
}

fn look_at(files: &Files, place: &Place, bytes: &[u8]) -> Result<ToolResult, String> {
    if !files.images {
        return Err(format!("{} is an image, and this model cannot see images", place.name));
    }
    let url = image::data_url(bytes).map_err(|why| format!("cannot show {}: {why}", place.name))?;
    Ok(ToolResult { images: vec![url], ..ToolResult::ok("[px: image attached]", "image") })
}

fn page(path: &str, lines: &Lines, asked: Range<usize>, seen: &Seen, max_bytes: usize) -> ToolResult {
    let version = Version::of(lines.source);
    let view = seen.view(path, version, &lines.text);
    let wanted = asked.start..asked.end.min(asked.start + MAX_LINES);
    let asked_again = view.was_pointed_to(&wanted);
    let repeats = if asked_again { Vec::new() } else { view.repeats(wanted.clone()) };

    let mut listing = Listing::within(lines, max_bytes);
    let (mut next, mut pointed) = (wanted.start, None::<Range<usize>>);
    for repeat in repeats {
        next = listing.show(next..repeat.lines.start);
        if next == repeat.lines.start {
            next = repeat.lines.end;
            pointed = Some(pointed.map_or(repeat.lines.start, |lines| lines.start)..next);
            point_to(&mut listing, repeat);
        }
    }
    next = listing.show(next..wanted.end);
    if next < asked.end {
        listing.notice(&format!("the file has {} lines; go on with offset={}", lines.len(), next + 1));
    }

    let (text, showing) = listing.finish(path, version);
    let mut showings = vec![showing];
    if asked_again || pointed.is_some() {
        showings.push(Showing::pointed(path, version, pointed));
    }
    ToolResult { showings, ..ToolResult::ok(text, count(next - wanted.start, "line")) }
}

fn point_to(listing: &mut Listing, Repeat { lines, shown_at }: Repeat) {
    let unchanged = format!("lines {}-{} unchanged, as shown earlier", lines.start + 1, lines.end);
    if shown_at == lines.start {
        listing.notice(&format!("{unchanged}; ask again to see them"));
        listing.vouch_for(lines);
    } else {
        let (first, last) = (shown_at + 1, shown_at + lines.len());
        listing.notice(&format!("{unchanged} as {first}-{last}, and those anchors still work; ask again to see them"));
    }
}
