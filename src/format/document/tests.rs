use super::*;
use crate::testing::curves_of;

fn read(text: &str) -> Run {
    fuzz(text, &std::path::Path::new("log.json").into()).unwrap()
}

#[test]
fn a_history_is_found_in_each_of_its_shapes() {
    for (text, expected) in [
        (r#"{"history": {"loss": [3, null, NaN], "lr": [1]}}"#, "loss 1=3 3=NaN; lr 1=1"),
        (r#"{"epochs": [0, 5], "train": [3, 2], "final": 7}"#, "train 0=3 5=2"),
        (r#"{"loss": {"steps": [4, 8], "values": [3, 2]}}"#, "loss 4=3 8=2"),
        (r#"{"loss": {"train": [3], "val": [4]}}"#, "loss/train 1=3; loss/val 1=4"),
        (
            r#"{"m": {"acc": [[0, 0.5], [2, 1]]}, "loss": [(1, 3.5)]}"#,
            "loss 1=3.5; m/acc 0=0.5 2=1",
        ),
        (r#"{"loss": ["n/a", 2, 1]}"#, "loss 2=2 3=1"),
        (r#"{"loss": [[null, 3.5], [2, 2.5], [3, 1.5]]}"#, "loss 2=2.5 3=1.5"),
        ("// saved on Monday\n{\"loss\": [3, 2]}", "loss 1=3 2=2"),
        (r#"{"loss": {"0": 3, "1": 2}}"#, "loss 0=3 1=2"),
        (r#"{"epoch_1": {"loss": 3}, "epoch_2": {"loss": 2}}"#, "loss 1=3 2=2"),
        (r#"[{"loss": 3}, {"loss": 2}]"#, "loss 1=3 2=2"),
        (
            r#"{"log": [{"round": 1, "split": "val", "a": 3}, {"round": 1, "split": "test", "a": 4}]}"#,
            "test/a 1=4; val/a 1=3",
        ),
        (r#"{"0": {"loss": [3, 2]}, "1": {"loss": [5, 4]}}"#, "0/loss 1=3 2=2; 1/loss 1=5 2=4"),
        (
            r#"{"loss": [3, 2, 1], "layers": [64, 32], "confusion": [[1, 9], [6, 44]]}"#,
            "loss 1=3 2=2 3=1",
        ),
    ] {
        assert_eq!(curves_of(&mut read(text)), expected, "{text}");
    }
}

#[test]
fn settings_are_hyperparameters() {
    let run =
        read(r#"{"args": {"lr": 0.1, "model": {"sizes": [3, 4], "kind": "mlp"}}, "loss": [2]}"#);
    assert_eq!(Vec::from_iter(run.params.keys()), ["lr", "model/kind"]);
    assert_eq!(run.metrics.len(), 1);
}
