use proptest::prelude::{prop, prop_assert, proptest};

use super::*;

/// Each case's text, and what is shown of it.
fn cases() -> Vec<(String, String)> {
    let lines = include_str!("../../tests/fixtures/secrets.txt").lines();
    let cases = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let line = line.replace('⏎', "\n");
        let parts = line.split(['«', '»']);
        let shown = parts.clone().step_by(2).collect::<Vec<_>>().join("***");
        (parts.collect::<String>().replace('¦', ""), shown.replace('¦', ""))
    });
    cases.collect()
}

#[test]
fn each_case_shows_all_but_its_secrets_and_a_second_pass_changes_nothing() {
    let mut wrong = Vec::new();
    for (text, shown) in cases() {
        for found in [redact(&text), redact(&shown)] {
            if found != shown {
                wrong.push(format!("{text} gave {found}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_token_and_shape_has_a_case() {
    let texts: Vec<_> = cases().into_iter().map(|(text, _)| text).collect();
    for (index, shape) in RULES.shapes.iter().enumerate() {
        assert!(texts.iter().any(|text| shape.pattern.is_match(text)), "shape {index}");
    }
    let mut tried = vec![false; RULES.tokens.len()];
    for text in texts.iter().filter(|text| redact(text) != **text) {
        for (_, trigger) in (0..text.len()).flat_map(|at| RULES.triggers_at(&text.as_bytes()[at..]))
        {
            if let Trigger::Token(token) = trigger {
                tried[*token] = true;
            }
        }
    }
    assert_eq!(tried.iter().position(|is_tried| !is_tried), None);
}

#[test]
fn a_secret_longer_than_the_judged_part_is_hidden_to_its_end() {
    assert_eq!(redact(&format!("password='{}' lr=1", "é x".repeat(500))), "password='***' lr=1");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_password_is_hidden_wherever_it_stands(
        around in prop::collection::vec("(key|token|hf_|sk-|://|[ =:@,é\"'\\[(%\\\\-]){0,12}", 2),
    ) {
        let text = format!("{} --password hunter2 {}", around[0], around[1]);
        prop_assert!(!redact(&text).contains("hunter2"), "{}", redact(&text));
    }
}
