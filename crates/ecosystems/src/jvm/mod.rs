//! Java and Kotlin: Maven and Gradle.

mod condense;
mod mutations;
mod project;
mod source;

use super::{BuildCache, Cache, Ecosystem, Nested, SecretFile, Symptoms, build_caches};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

const MANIFESTS: [&str; 5] = ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

static CANNOT_START: Pattern = pattern!(
    r"Could not resolve (dependencies|all )|could not be resolved|Non-resolvable (parent|import) POM",
    r"|JAVA_HOME (environment variable )?is (not|set to an invalid)|(invalid (target|source) release|release version \d+ not supported)",
    r"|Plugin \[id: .* was not found|Unsupported class file major version|Cannot find a Java installation"
);
// With failures ignored, so that Maven goes on to the next module, Surefire 2 also ignores this.
static CRASHED: Pattern =
    pattern!(r"(?m)^\[ERROR\] (?:.*The forked VM terminated without|Crashed tests:)|^The forked VM terminated without");
static RUNNER: Pattern = pattern!(r"^\$ .*\b(mvnw?|gradlew?)\b");

pub static JVM: Ecosystem = Ecosystem {
    language: "Java or Kotlin",
    name: "Maven, Gradle",
    programs: &["mvn", "./mvnw", "gradle", "./gradlew"],
    manifests: &MANIFESTS,
    infer: project::infer,
    nested: Nested::Listed(project::is_in_build),
    declares_dependencies: |path| MANIFESTS.contains(&file_name(path)) || path.ends_with("libs.versions.toml"),
    locking: None,
    imports: None,
    outputs: &["target", "build", ".gradle", ".kotlin"],
    tool_folders: &[],
    secret_files: &[
        SecretFile::Home(".m2/settings.xml"),
        SecretFile::Home(".gradle/gradle.properties"),
        SecretFile::Moved("GRADLE_USER_HOME", "gradle.properties"),
        SecretFile::Project("gradle.properties"),
        SecretFile::Project("local.properties"),
        SecretFile::Project("keystore.properties"),
        SecretFile::Project("settings.xml"),
    ],
    build_caches: &[BuildCache { is_at: |folder| folder.ends_with(".gradle"), to_redo: build_caches::everything }],
    build: None,
    environment: project::environment,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: project::install,
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        crashed: Some(&CRASHED),
        ..Symptoms::NONE
    },
    junit: &["**/target/*-reports/TEST-*.xml", "**/build/test-results/**/TEST-*.xml"],
    hooked: project::hooked,
    shimmed: &[],
    shim: "",
    hooks: &[],
    parsers: &[],
    formats: &[&condense::MAVEN, &condense::GRADLE, &condense::FRAMES],
    caches: &[
        Cache::Home { program: "mvn", variable: "", base: ".m2", parts: &["repository", "wrapper"] },
        Cache::Home {
            program: "gradle",
            variable: "GRADLE_USER_HOME",
            base: ".gradle",
            parts: &["caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp"],
        },
    ],
    source: &source::SOURCE,
};
