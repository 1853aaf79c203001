use super::*;

fn secrets(variables: &[(&str, &str)]) -> Secrets {
    Secrets::of(&variables.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

/// Built here, so that no scanner takes this file for a leak.
fn github_token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

#[test]
fn a_secret_is_known_by_its_name_or_its_shape() {
    for (name, value) in [
        ("NPM_TOKEN", "plain words"),
        ("PGPASSWORD", "swordfish"),
        ("SECRET_KEY_BASE", "pässwörd-1"),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/T1/B2"),
        ("COLOUR", &github_token()),
        ("BUILD_ID", "q7ZpL2vXk9RwT4mBc8Ys"),
        ("MONITOR", "0123456789abcdef0123456789abcdef"),
    ] {
        assert_eq!(secrets(&[(name, value)]).mask(&format!("<{value}>")), format!("<[secret:{name}]>"));
    }
}

#[test]
fn ordinary_values_are_left_alone() {
    let variables = [
        ("PWD", "/src/bookshop"),
        ("DB_PASSWORD", "bookshop"),
        ("RABBITMQ_PASS", "rabbitmq"),
        ("API_TOKEN", "none"),
        ("GOPRIVATE", "example.com/acme"),
        ("GIT_AUTHOR_NAME", "A Long Name"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("TOKEN_URL", "https://login.example/token"),
        ("APP_CREDENTIALS", env!("CARGO_MANIFEST_DIR")),
        ("GITHUB_SHA", "590df0612c3a4b5e6f708192a3b4c5d6e7f80912"),
        ("SECRET_KEY", "development"),
        ("PARTITION_KEY", "customer_id"),
        ("TOKEN_LIMIT", "10000000"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/sa.json"),
        ("TARGET", "x86_64-unknown-linux-gnu"),
        ("CLASS", "sk-fading-circle-bounce-delay"),
    ];
    let text = variables.map(|(_, value)| value).join(" ");
    assert_eq!(secrets(&variables).mask(&text), text);
}

#[test]
fn a_password_in_a_url_and_each_line_of_a_key_are_masked_alone() {
    let key = "-----BEGIN PRIVATE KEY-----\nfirst+line\nsecond+line\n-----END PRIVATE KEY-----";
    let secrets = secrets(&[("A", "postgres://app:long-enough@db/x"), ("B", "redis://cache:abc@h"), ("PEM", key)]);
    assert_eq!(secrets.mask("long-enough, cache:abc@h, abc"), "[secret:A], [secret:B]@h, abc");
    assert_eq!(secrets.mask("2 first+line\r\n3 second+line"), "2 [secret:PEM]\r\n3 [secret:PEM.3]");
}

#[test]
fn a_token_that_is_in_no_variable_is_masked_once_and_for_all() {
    let text = format!("GH={}\n", github_token());
    let masked = Secrets::default().mask(&text);
    assert_eq!(masked, format!("GH=[secret:{:.8}]\n", sha256(github_token())));
    assert_eq!(Secrets::default().mask(&masked), masked);
}

#[test]
fn an_edit_keeps_the_real_values_and_never_writes_a_mask() {
    let secrets = secrets(&[("API_KEY", "hush-hush")]);
    let original = format!("A=hush-hush\nB={}\nC=1\n# [secret:EXAMPLE]\n", github_token());
    let edited = secrets.mask(&original).replace("C=1", "C=2");
    assert_eq!(secrets.restore(&edited, &original), Ok(original.replace("C=1", "C=2")));
    assert!(secrets.restore(&edited, "another file").unwrap_err().contains("[secret:API_KEY] is px's mask"));
    assert!(secrets.restore(&edited, "hush-hush [secret:API_KEY]").unwrap_err().contains("both"));
}

#[test]
fn a_private_key_in_a_file_is_masked_and_survives_an_edit() {
    let (line, none) = ("Ab1+".repeat(16), Secrets::default());
    let file = format!("{0}BEGIN RSA PRIVATE KEY{0}\n{line}\n{0}END RSA PRIVATE KEY{0}\n", "-----");
    for text in [file.clone(), file.replace('\n', "\\n")] {
        let masked = none.mask(&text);
        assert!(!masked.contains("Ab1+"), "{masked}");
        assert_eq!(none.restore(&masked, &text), Ok(text.clone()));
    }
    assert!(none.mask(&format!("{file}{line}")).ends_with(&line));
}

#[test]
fn only_a_token_or_key_that_may_be_real_is_a_credential() {
    let header = format!("{0}BEGIN PRIVATE KEY{0}", "-----");
    let line = "Ab1+".repeat(16);
    for real in [github_token(), format!("{header}\n{line}\n{line}\n"), format!("'{header}\\n{line}'")] {
        assert_eq!(credentials(&real).count(), 1, "{real}");
    }
    for harmless in [
        format!("ghp_{}", "x".repeat(36)),
        format!("sk_test_{}", "a1B2".repeat(6)),
        "sk-cube-grid__cube9-delay-200".into(),
        format!("if pem.startswith('{header}'):\n    return '{line}'"),
    ] {
        assert_eq!(credentials(&harmless).count(), 0, "{harmless}");
    }
}

#[test]
fn a_password_is_found_in_each_kind_of_settings_file() {
    for (file, text) in [
        (".env", "PORT=80000000\nexport DB_PASSWORD = \"Hx7q-2Lw9\" # mine\n"),
        (".env", "# OLD_PASSWORD=Hx7q-2Lw9 # before the move\n"),
        (".env", "DATABASE_URL='postgres://app:Hx7q-2Lw9@db.invalid/app'"),
        (".npmrc", "registry=https://npm.invalid/\n//npm.invalid:8443/team/:_authToken=Hx7q-2Lw9\n"),
        (".npmrc", "_auth = Hx7q-2Lw9"),
        (".yarnrc.yml", "npmScopes:\n  acme:\n    npmAuthToken: Hx7q-2Lw9\n"),
        ("gradle.properties", "org.gradle.jvmargs=-Xmx2048m\nsigning.password=Hx7q-2Lw9\n"),
        ("settings.xml", "<server><id>releases-1</id><password>\n Hx7q-2Lw9\n</password></server>"),
        ("settings.xml", "<passphrase><![CDATA[Hx7q-2Lw9]]></passphrase><password>${env.PASSWORD}</password>"),
    ] {
        let mut secrets = Secrets::default();
        secrets.add_settings(file, text);
        let values: Vec<_> = secrets.values_in(text).map(|(place, _)| &text[place]).collect();
        assert_eq!(values, ["Hx7q-2Lw9"], "{text}");
    }
}

#[test]
fn a_command_gets_the_variable_in_place_of_its_value_or_is_refused() {
    let variables = [("PIN_TOKEN", "Hx7q-2Lw9"), ("DB", "postgres://app:Hx7q-2Lw9@db/x")];
    let env = crate::env::Env::new(variables.map(|(name, value)| (name.into(), value.into())).into());
    for (command, stored) in [
        ("A=Hx7q-2Lw9 make", r#"A="${PIN_TOKEN}" make"#),
        (r#"t "it's Hx7q-2Lw9" 'Hx7q-2Lw9'"#, r#"t "it's ${PIN_TOKEN}" ''"${PIN_TOKEN}"''"#),
        ("t --db postgres://app:Hx7q-2Lw9@db/x", r#"t --db "${DB}""#),
        ("SECRET_KEY=only-for-tests API_KEY=$REAL_ONE make", "SECRET_KEY=only-for-tests API_KEY=$REAL_ONE make"),
    ] {
        assert_eq!(without_values(command, &env).as_deref(), Ok(stored));
    }
    for command in ["DB_PASSWORD=Zk4R-t8Vb make".into(), format!("make T={}", github_token())] {
        let error = without_values(&command, &env).unwrap_err().to_string();
        assert!(error.contains("[secret:") && !error.contains("Zk4R") && !error.contains("ghp_"), "{error}");
    }
}
