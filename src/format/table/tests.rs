use std::fs;
use std::io::Write;

use super::*;
use crate::config::NamedColumns;
use crate::metrics::Skips;

/// Each curve as `run:metric round=value...`, or the problem.
pub fn shown(table: &mut TableFile) -> String {
    if let Err(problem) = table.read_and_check() {
        return format!("{problem:?}");
    }
    let mut curves = Vec::new();
    for (part, mut run) in table.runs() {
        for (name, metric) in run.shown_copy().metrics.iter() {
            let points =
                metric.value.points().iter().map(|(round, value)| format!(" {round}={value}"));
            curves.push(format!("{}:{name}{}", part, points.collect::<String>()));
        }
    }
    curves.sort();
    curves.join("; ")
}

fn open(path: &std::path::Path, columns: NamedColumns) -> TableFile {
    TableFile::open(Input { columns, ..Input::found(path) })
}

/// Lines are given with a space between them. Following the file must end where reading it whole does.
fn read_with(lines: &str, columns: &NamedColumns) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut live = open(file.path(), columns.clone());
    for line in lines.split(' ') {
        writeln!(file, "{line}").unwrap();
        shown(&mut live);
    }
    let whole = shown(&mut open(file.path(), columns.clone()));
    assert_eq!(shown(&mut live), whole, "{lines}");
    whole
}

fn assert_reads(cases: &[(&str, &str)]) {
    for (lines, expected) in cases {
        assert_eq!(read_with(lines, &NamedColumns::default()), *expected, "{lines}");
    }
}

#[test]
fn the_column_that_explains_a_collision_is_used() {
    assert_reads(&[
        ("step,rank,a 1,0,1 1,1,3 2,1,5 2,0,7", ":a 1=2 2=6"),
        ("step,rank,a 1,1,1 1,2,3", ":a 1=2"),
        ("idx,step,ward,a 0,1,n,1 1,1,s,2", "n:a 1=1; n:idx 1=0; s:a 1=2; s:idx 1=1"),
        (r#"{"step":1,"c":{"m":"x"},"a":1} {"step":1,"c":{"m":"y"},"a":2}"#, "x:a 1=1; y:a 1=2"),
        ("step,rank,a 1,4,1 2,4,3 1,8,5 2,8,7", "rank=4:a 1=1 2=3; rank=8:a 1=5 2=7"),
        ("step,method,a 1,x,1 2,x,3 1,y,5", "x:a 1=1 2=3; y:a 1=5"),
        ("step,method,a 10,x,1 20,x,3 11,y,5 21,y,6", "x:a 10=1 20=3; y:a 11=5 21=6"),
        (
            "step,seed,model,a 1,1,x,1 1,2,x,2 1,1,y,3",
            "x/seed=1:a 1=1; x/seed=2:a 1=2; y/seed=1:a 1=3",
        ),
        (
            "step,alpha,a 1,0.1,1 2,0.1,2 1,0.5,3 2,0.5,4",
            "alpha=0.1:a 1=1 2=2; alpha=0.5:a 1=3 2=4",
        ),
        ("step,ward,a 1,n,1 1,s,2 2,n,3 2,s,4", "n:a 1=1 2=3; s:a 1=2 2=4"),
        ("step,kind,a 1,train,1 2,train,2 3,val,3", ":train/a 1=1 2=2; :val/a 3=3"),
        (
            "step,split,metric,value 1,val,a,1 1,val,b,2 1,test,a,3",
            ":test/a 1=3; :val/a 1=1; :val/b 1=2",
        ),
        ("step,name,value 1,a,1 1,b,2 2,a,3", ":a 1=1 2=3; :b 1=2"),
        ("epoch,batch,a 1,1,1 1,2,2 2,1,3 2,2,4", ":a 1=2 2=4; :batch 1=2 2=2"),
        (
            "epoch,step,global_step,a 0,0,0,1 0,1,1,2 1,0,2,3",
            ":a 0=1 1=2 2=3; :epoch 0=0 1=0 2=1; :step 0=0 1=1 2=0",
        ),
        ("round,client,a 1,x,1 1,y,2 1,global,9", ":a 1=1.5"),
        (
            r#"{"step":1,"a":1} {"step":2,"a":2} {"epoch":1,"a":5,"b":6}"#,
            ":a 1=1 2=2; :b 1=6; :epoch/a 1=5",
        ),
    ]);
}

#[test]
fn the_round_is_the_column_that_counts_on_and_every_row_survives() {
    assert_reads(&[
        ("iteration,epoch,a 5,1,1 10,1,2 15,2,3", ":a 5=1 10=2 15=3; :epoch 5=1 10=1 15=2"),
        (
            "episode,step,a 1,17,1 2,31,2 3,12,3 4,31,4",
            ":a 1=1 2=2 3=3 4=4; :step 1=17 2=31 3=12 4=31",
        ),
        ("epoch,a,b 0.5,1, 1.0,2, 1.0,,7 1.0,3,", ":a 1=1 2=2 3=3; :b 2=7; :epoch 1=0.5 2=1 3=1"),
        ("epoch,iter,a 0.5,10,1 1.0,20,2 1.0,30,3", ":a 10=1 20=2 30=3; :epoch 10=0.5 20=1 30=1"),
        ("step,a,b 5,1, 0,,7 10,2, 0,,8", ":a 5=1 10=2; :b 0=7 1=8"),
        ("step,a 1,1.5 1,2.5 2,3.5 2,4.5 3,5.5 3,7.5", ":a 1=2 2=4 3=6.5"),
        (",loss 0,3 1,2", ":loss 0=3 1=2"),
    ]);
}

#[test]
fn a_column_that_explains_nothing_splits_nothing() {
    assert_reads(&[
        ("step,phase,a 1,warmup,1 2,decay,2", ":a 1=1 2=2"),
        ("step,mode,a,b 1,train,1, 1,val,,2", ":a 1=1; :b 1=2"),
        ("step,rank,a 1,8,1 2,8,2", ":a 1=1 2=2; :rank 1=8 2=8"),
        ("step,host,a 1,x,1 2,x,2 3,x,3 2,y,4", ":a 1=1 2=4"),
        ("step,a,b 1,0,1 2,0,2 3,0,3 1,0.5,4 2,0.7,5", ":a 1=0.5 2=0.7; :b 1=4 2=5"),
    ]);
}

#[test]
fn a_restart_drops_the_old_tail_of_the_metrics_that_go_back() {
    assert_reads(&[
        ("step,a 1,1 2,2 3,3 2,9", ":a 1=1 2=9"),
        ("step,a 1,1 2,2 3,3 4,4 1,1 2,2", ":a 1=1 2=2"),
        ("step,a 10,1 20,2 30,3 40,4 50,5 15,6 25,7 35,8", ":a 10=1 15=6 25=7 35=8"),
        ("step,a 1,1 5,5 2,2 3,3 4,4", ":a 1=1 2=2 3=3 4=4 5=5"),
        // The best epoch once more, one stray row, and rows in another order.
        ("step,a 1,1 2,2 3,3 2,2", ":a 1=1 2=2 3=3"),
        ("step,a 0,0 1,1 2,2 3,3 0,9 4,4", ":a 0=0 1=1 2=2 3=3 4=4"),
        ("step,a 3,3 2,2 1,1", ":a 1=1 2=2 3=3"),
        (
            "epoch,step,a,val 0,1,1, 1,3,2, 1,0,,5 1,1,,6 2,5,3,",
            ":a 1=1 3=2 5=3; :epoch 0=1 1=0 3=1 5=2; :val 0=5 1=6",
        ),
        ("round,cid,n,a,b 1,x,9,1, 2,x,9,2, 1,x,9,,3", ":a 1=1 2=2; :b 1=3; :n 1=9 2=9"),
        // All start again, with others taking part; then only one does; then one follows another.
        ("round,cid,a 1,x,1 1,y,1 2,x,2 2,z,2 3,z,3 1,w,4 1,x,5 1,y,6", ":a 1=5"),
        ("round,cid,a 1,x,1 1,y,3 2,x,1 2,y,3 1,x,5 3,y,3", ":a 1=4 2=3 3=3"),
        ("round,cid,a 1,x,1 2,x,2 1,y,3 2,y,4 1,z,5", ":a 1=3 2=3"),
    ]);
}

#[test]
fn what_cannot_be_told_apart_is_refused_until_a_column_is_named() {
    let named = |round: &str, participant: &str| {
        let given = |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty());
        NamedColumns { round: given(round), participant: given(participant) }
    };
    for (lines, cause, columns, expected) in [
        (
            "epoch,step,a 1,1,1 1,2,2 2,1,3 2,2,4",
            "`step` starts again in each `epoch`",
            named("Epoch", ""),
            ":a 1=2 2=4; :step 1=2 2=2",
        ),
        (
            "epoch,split,step,a 1,train,1,1 1,train,2,2 1,val,1,3 2,train,1,4 2,val,1,5",
            "`step` starts again in each `epoch`",
            named("epoch", ""),
            ":step 1=1 2=1; :train/a 1=2 2=4; :val/a 1=3 2=5",
        ),
        (
            "round,ward,a 1,n,1.5 1,s,2.5 2,e,3.5 2,w,4.5",
            "differ in `ward`",
            named("", "ward"),
            ":a 1=2 2=4",
        ),
    ] {
        let refusal = read_with(lines, &NamedColumns::default());
        assert!(refusal.starts_with("Unclear") && refusal.contains(cause), "{refusal}");
        assert_eq!(read_with(lines, &columns), expected);
    }
}

#[test]
fn trainers_own_bookkeeping_is_no_metric() {
    assert_reads(&[
        (
            r#"{"a":2,"done":false,"training_iteration":1,"time_this_iter_s":3,"pid":7,"config":{"lr":1}}"#,
            ":a 1=2; :time_this_iter_s 1=3",
        ),
        (r#"{"current_steps":5,"total_steps":30,"a":2,"epoch":0.5}"#, ":a 5=2; :epoch 5=0.5"),
    ]);
}

#[test]
fn a_data_set_is_told_by_its_start_and_in_silence() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for rows in ["x,shape\n1,round\n2,square\n", "{\"text\": \"a\", \"label\": 1}\n"] {
        fs::write(file.path(), rows.repeat(PROBE_BYTES) + "step,a\n1,2\n{\"step\": 1, \"a\": 2}\n")
            .unwrap();
        let skips = Skips::new("test");
        let mut table =
            TableFile::open(Input { skips: skips.clone(), ..Input::found(file.path()) });
        assert!(shown(&mut table).starts_with("NoLog"));
        assert_eq!((table.tail.offset(), skips.count("bad_row", "")), (0, 1));
    }
}

#[test]
fn a_file_is_followed_through_rewrites_and_rotation() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut table = open(file.path(), NamedColumns::default());
    let mut after = |text: &str| {
        fs::write(file.path(), text).unwrap();
        shown(&mut table)
    };
    let rows: String = (1..=300).map(|step| format!("{step},1\n")).collect();
    assert!(after(&format!("step,a\n{rows}")).contains(" 150=1 "));
    let changed = after(&format!("step,a\n{}301,1\n", rows.replace("150,1", "150,7")));
    assert!(changed.contains(" 150=7 ") && changed.ends_with(" 301=1"));
    assert_eq!(after(""), changed);
    assert_eq!(after("302,2\n"), format!("{changed} 302=2"));
    assert_eq!(after(&("\0".repeat(9) + "303,3\n")), format!("{changed} 302=2 303=3"));
    assert_eq!(after("b,step\n4,1\n"), ":b 1=4");
}
