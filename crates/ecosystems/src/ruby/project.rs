//! Ruby's command, and its gems.

use crate::relocation::{append, prepend};
use crate::{Package, Relocation, Setup, Suggestion, TOOLS};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

static TEST_TASK: Pattern =
    pattern!(r#"TestTask\.(new|create)\s*(\(?\s*[:'"]?test\b|do\b|\{|\(\)|\n|$)|task\s*\(?\s*[:'"]?test\b|Hoe\."#);
static SPEC_TASK: Pattern = pattern!(r#"(TestTask\.(new|create)|task)\s*\(?\s*[:'"]?spec\b"#);

pub fn infer(package: Package) -> Option<Suggestion> {
    let is_spec = |path: &str| path.starts_with("spec/") && path.ends_with(".rb");
    let has_specs = package.paths().any(|path| is_spec(path) && path.ends_with("_spec.rb"));
    let has_tests = package.paths().any(|path| path.starts_with("test/") && path.ends_with(".rb"));
    let has_task = TEST_TASK.is_match(&package.text("Rakefile"));
    let is_rspec =
        package.has(".rspec") || !(has_task || package.texts(is_spec).any(|text| text.contains("minitest/")));
    let bundled = package.has("Gemfile") && package.env.which("bundle").is_some();
    let suggest = |command: &str, file, evidence| {
        Some(package.suggest(&format!("{}{command}", if bundled { "bundle exec " } else { "" }), file, evidence))
    };
    if has_specs && is_rspec {
        let rspec = suggest("rspec", "spec/", "has examples")?;
        Some(rspec.instead_of((has_tests && has_task).then_some("rake test")))
    } else if has_tests && package.has("bin/rails") {
        Some(package.suggest("bin/rails test", "test/", "has tests"))
    } else if has_task {
        suggest("rake test", "Rakefile", "has a test task")
    } else if SPEC_TASK.is_match(&package.text("Rakefile")) {
        suggest("rake spec", "Rakefile", "has a spec task")
    } else if has_tests {
        suggest(&load_all("test", "{test_*,*_test}"), "test/", "has tests")
    } else if has_specs {
        suggest(&load_all("spec", "*_spec"), "spec/", "has tests")
    } else {
        None
    }
}

/// The runners look only in `spec` and `test`, unless told otherwise.
pub fn is_named_by(top: Package, member: Package) -> bool {
    top.names(member, &["Rakefile", ".rspec"])
}

fn load_all(folder: &str, names: &str) -> String {
    format!(
        r##"ruby -Ilib -I{folder} -e 'Dir["{folder}/**/{names}.rb"].sort.each {{ |file| require "./#{{file}}" }}'"##
    )
}

/// Gems that are missing go into the worktree, and the user's own stay in view.
pub fn environment(env: Env, relocation: &Relocation, script: &str) -> Env {
    let env = relocation.code_paths(env, &["RUBYLIB", "BUNDLE_GEMFILE"]);
    let gems = relocation.worktree.join(TOOLS).join("gems");
    let uses_bundler = relocation.worktree.join("Gemfile").exists() || script.contains("bundle ");
    if !uses_bundler || env.get("GEM_HOME") == gems.to_str() {
        return env;
    }
    // An empty entry at the end stands for RubyGems' default folders.
    let path: String =
        ["GEM_HOME", "GEM_PATH"].iter().filter_map(|name| env.get(name)).map(|at| format!("{at}:")).collect();
    let env = env.with("GEM_PATH", format!("{}:{path}", gems.display())).with("GEM_HOME", gems.to_string_lossy());
    prepend(env, "PATH", vec![gems.join("bin")])
}

pub fn reusable(setup: &Setup) -> Vec<String> {
    ["vendor/bundle", "Gemfile.lock"].map(|path| setup.package.path(path)).into()
}

pub fn install(setup: &Setup) -> Option<String> {
    let vendored = if setup.home().join("vendor/bundle").exists() {
        "bundle config set --local path vendor/bundle && "
    } else {
        ""
    };
    let script = match setup.package.env.which("bundle") {
        Some(_) => format!("{vendored}{{ bundle check || bundle install; }}"),
        None => {
            "ruby -rbundler/setup -e '' || { echo 'the Gemfile needs `bundle`, which is not on PATH'; false; }".into()
        }
    };
    setup.package.has("Gemfile").then(|| setup.package.script(&script))
}

/// `RUBYOPT` cannot hold a path with a space, so the hook is found by name.
pub fn hooked(env: Env, probe: &str) -> Env {
    append(prepend(env, "RUBYLIB", vec![format!("{probe}/ruby").into()]), "RUBYOPT", "-rpx_probe")
}
