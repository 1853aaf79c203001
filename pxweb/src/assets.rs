//! The page's files, which are compiled in as they are.

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "index.html" "icon.svg" "base.css" "controls.css" "dialog.css" "inbox.css" "job.css" "diff.css" "charts.css"
    "main.js" "api.js" "keeper.js" "login.js" "keys.js" "dom.js" "format.js" "dialog.js" "banner.js" "drafts.js" "prose.js"
    "jobs.js" "standing.js" "inbox.js" "overview.js" "job.js" "report.js" "steps.js" "charts.js" "spend.js"
    "diff.js" "patch.js" "highlight.js" "comments.js" "actions.js" "callouts.js" "landing.js" "queue.js" "task.js"
    "plan.js"
);

/// The content type and the text of the file at a URL's path.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((kind, text))
}
