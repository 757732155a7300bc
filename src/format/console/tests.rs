//! Each case is written here in the manner of a well-known trainer. A `¶` ends a line.

use super::*;
use crate::testing::curves_of;

fn read(text: &str) -> String {
    let runs = fuzz(&text.replace('¶', "\n"), &std::path::Path::new("log").into());
    Vec::from_iter(runs.into_iter().map(|(_, mut run)| curves_of(&mut run))).join(" || ")
}

fn assert_reads(cases: &[(&str, &str)]) {
    let wrong = Vec::from_iter(
        cases
            .iter()
            .map(|&(text, expected)| (text, read(text), expected))
            .filter(|(_, found, expected)| found != expected),
    );
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_step_with_pairs_is_read_behind_any_prefix() {
    assert_reads(&[
        (
            "step 0: train loss 4.2, val loss 4.3¶iter 0: loss 4.1, time 90.5ms¶iter 10: loss 3.1, time 25.0ms",
            "loss 0=4.1 10=3.1; time 0=90.5 10=25; train loss 0=4.2; val loss 0=4.3",
        ),
        (
            " [2024-01-05 09:00:00] iteration       10/    1000 | elapsed time per iteration (ms): 12.5 | lm loss: 1.0E+01 |¶\
             [2024-01-05 09:00:09] iteration       20/    1000 | elapsed time per iteration (ms): 11.5 | lm loss: nan |",
            "elapsed time per iteration (ms) 10=12.5 20=11.5; lm loss 10=10 20=NaN",
        ),
        (
            "Step 1 | loss:1.5 lr:2e-05¶Step 2 | loss:1.25 lr:1e-05",
            "loss 1=1.5 2=1.25; lr 1=0.00002 2=0.00001",
        ),
        (
            "2024-01-05 09:00:00,123 | INFO | __main__:train:77 - step: 1,000  loss: tensor(2.5, device='cuda:0')¶\
             2024-01-05 09:00:01,123 | INFO | __main__:train:77 - step: 2,000  loss: \x1b[32m1.5\x1b[0m",
            "loss 1000=2.5 2000=1.5",
        ),
        (
            "[rank0]:step 1 loss 1¶[rank0]:step 2 loss 3¶[rank1]:step 1 loss 3¶[rank1]:step 2 loss 5¶[rank0]:step 3 loss 1¶[rank1]:step 3 loss 2",
            "loss 1=2 2=4 3=1.5",
        ),
        ("Loss at step 5: 0.5¶Loss at step 10: 0.25", "Loss 5=0.5 10=0.25"),
        ("[0]\ttrain-rmse:0.5¶[1]\ttrain-rmse:0.25", "train-rmse 0=0.5 1=0.25"),
    ]);
}

#[test]
fn batches_count_on_over_the_epochs_and_an_evaluation_follows_its_step() {
    assert_reads(&[
        (
            "Train Epoch: 1 [0/20 (0%)]\tLoss: 4¶Train Epoch: 1 [10/20 (50%)]\tLoss: 3¶Test set: Average loss: 0.5, Accuracy: 9/10 (90%)¶\
             Train Epoch: 2 [0/20 (0%)]\tLoss: 2¶Train Epoch: 2 [10/20 (50%)]\tLoss: 1¶Test set: Average loss: 0.25, Accuracy: 10/10 (100%)",
            "Loss 0=4 10=3 20=2 30=1; epoch 0=1 10=1 20=2 30=2; test/Accuracy 10=0.9 30=1; test/Average loss 10=0.5 30=0.25",
        ),
        (
            "[1,  20] loss: 4¶[1,  40] loss: 3¶[2,  20] loss: 2",
            "epoch 20=1 40=1 60=2; loss 20=4 40=3 60=2",
        ),
        (
            "Episode 1 step 90 reward 1.5¶Episode 2 step 12 reward 2.5¶Episode 3 step 40 reward 3.5",
            "reward 1=1.5 2=2.5 3=3.5; step 1=90 2=12 3=40",
        ),
    ]);
}

#[test]
fn values_below_a_heading_have_its_round() {
    assert_reads(&[
        (
            "epoch: 50¶lr: 0.1¶Epoch 1/50¶-----¶train Loss: 2 Acc: 0.5¶val Loss: 3 Acc: 0.25¶Epoch 2/50¶train Loss: 1 Acc: 0.75¶val Loss: 2 Acc: 0.5¶Best val Acc: 0.5 at epoch 1",
            "Acc 1=0.5 2=0.75; Best val Acc 2=0.5; train Loss 1=2 2=1; val Loss 1=3 2=2; val/Acc 1=0.25 2=0.5",
        ),
        (
            "== Round number: 0 ==¶Global model¶Test Accuracy: 0.5¶Personal models¶Test Accuracy: 0.75¶\
             == Round number: 1 ==¶Global model¶Test Accuracy: 0.25¶Personal models¶Test Accuracy: 1",
            "Global model/Test Accuracy 0=0.5 1=0.25; Personal models/Test Accuracy 0=0.75 1=1",
        ),
        ("loss: 3¶Epoch 1 done¶loss: 2¶Epoch 2 done¶loss: 1¶Epoch 3 done", "loss 1=3 2=2 3=1"),
        (
            "Epoch 1/2¶ 1/9 [=>..] - ETA: 3s - loss: 9.0\r9/9 [====] - ETA: 0s - loss: 4.0\r9/9 [====] - 1s 5ms/step - loss: 4.0 - val_loss: 5.0¶\
             Epoch 00001: val_loss improved from inf to 5.0, saving model to a.h5¶\
             Epoch 2/2¶9/9 ━━━━ 1s 5ms/step - loss: 2.0 - val_loss: 3.0¶3/3 ━━━━ 0s 2ms/step - loss: 7.0",
            "eval/loss 2=7; loss 1=4 2=2; val_loss 1=5 2=3",
        ),
    ]);
}

#[test]
fn lines_without_a_whole_counter_are_numbered_and_bars_do_no_harm() {
    assert_reads(&[
        (
            " 10%|█   | 1/10 [00:01<00:09,  1.0it/s]{'loss': 3.0, 'epoch': 0.5}¶ 20%|██  | 2/10 [00:02<00:08, 1.0it/s, loss=9.9]\r\
             {'loss': '2.0', 'epoch': 1.0}¶{'eval_loss': 2.5, 'epoch': 1.0}¶{'loss': 1.0, 'epoch': 1.5}",
            "epoch 1=0.5 2=1 3=1.5; eval_loss 2=2.5; loss 1=3 2=2 3=1",
        ),
        (
            "Epoch 0:  50%|█ | 1/2 [00:01<00:01, 1.0it/s, v_num=3, loss=9]\rEpoch 0: 100%|██| 2/2 [00:02<00:00, 1.0it/s, v_num=3, loss=4]\r\
             Epoch 1: 100%|██| 2/2 [00:02<00:00, 1.0it/s, v_num=3, loss=2]",
            "loss 0=4 1=2",
        ),
    ]);
}

#[test]
fn a_second_training_is_a_run_of_its_own_and_a_resumed_one_is_not() {
    assert_reads(&[
        (
            "epoch 1 loss 4¶epoch 2 loss 3¶epoch 1 loss 8¶epoch 2 loss 7",
            "loss 1=4 2=3 || loss 1=8 2=7",
        ),
        (
            "epoch 1 loss 4 gap 1.5¶epoch 5 loss 3 gap 2.5¶epoch 2/4 lr 0.5 loss 8¶epoch 4/4 lr 0.5 loss 7",
            "gap 1=1.5 5=2.5; loss 1=4 5=3 || loss 2=8 4=7; lr 2=0.5 4=0.5",
        ),
        (
            "step 1 loss 5¶step 2 loss 4¶step 3 loss 3¶step 4 loss 9¶Resuming from step 1¶step 2 loss 2¶step 3 loss 1",
            "loss 1=5 2=2 3=1",
        ),
    ]);
}

#[test]
fn without_a_counter_only_the_same_line_again_is_a_further_round() {
    let round = |at| {
        format!("On dev¶CITY: recall: 1{at}.5¶NAME: recall: 2{at}.5¶On test¶CITY: recall: 3{at}.5¶")
    };
    assert_reads(&[(
        &String::from_iter((1..=3).map(round)),
        "On dev/CITY/recall 1=11.5 2=12.5 3=13.5; On dev/NAME/recall 1=21.5 2=22.5 3=23.5; \
         On test/CITY/recall 1=31.5 2=32.5 3=33.5",
    )]);
}

#[test]
fn printed_source_code_is_neither_a_value_nor_a_round() {
    assert_reads(&[(
        "    1. scatter round 1¶    2. gather round 2¶    val_loss = 0.0¶print(f'step:{step} val_loss:{val_loss:.4f}')¶\
         step:1/2 val_loss:4¶step:2/2 val_loss:3",
        "val_loss 1=4 2=3",
    )]);
}

#[test]
fn like_lines_that_text_sets_apart_are_not_averaged() {
    assert_reads(&[(
        "epoch: 1, loss: 4¶Now testing¶epoch: 1, loss: 6¶epoch: 2, loss: 2¶Now testing¶epoch: 2, loss: 5",
        "loss 1=4 2=2; loss #2 1=6 2=5",
    )]);
}

#[test]
fn prose_never_becomes_a_curve() {
    for text in [
        "In step 1 we saw that the loss was about 3 times as high as in the paper.¶In step 2 we saw that the loss was about 2 times as high as in the paper.",
        "Step 1/3 : FROM ubuntu:22.04¶Step 2/3 : RUN pip install torch==2.1.0¶Step 3/3 : COPY . /app",
        "Step 1: download 3 files¶Step 2: unpack 4 archives",
        "epoch 1: saving the model with loss 0.5¶epoch 2: saving the model with loss 0.4",
        "North: MAE=5.5, bias=1.5¶South: MAE=2.5, bias=0.5¶East: MAE=1.5, bias=2.5",
        "Training (90 rows)¶MAE: 1.5 m | r: 0.5¶Test (10 rows)¶MAE: 2.5 m | r: 0.5¶All (100 rows)¶MAE: 2.0 m | r: 0.5",
        "lr: 0.1¶loss_weight: 2¶epochs: 10",
    ] {
        assert_eq!(read(text), "", "{text}");
    }
}
