//! Java and Kotlin: Maven and Gradle.

mod source;

use super::{Cache, Ecosystem};

pub static JVM: Ecosystem = Ecosystem {
    shimmed: &[],
    hooks: &[],
    parsers: &[],
    formats: &[],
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
