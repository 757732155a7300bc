//! Fuzzes Trainer's state, MLflow's metric files, NVFlare's lines, W&B's files, printed logs,
//! documents and hyperparameters, and the joining of two logs.

use super::merge::{LogRelation, join};
use crate::format::{console, document, hyperparameters, mlflow, nvflare, trainer_state, wandb};
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::{Feed, MAX_PARAMS, liveness};
use crate::text::decode;

pub fn run(data: &[u8]) {
    let (text, skips) = (decode(data), Skips::new("runs_dir"));
    assert!(hyperparameters::parse(&text).unwrap_or_default().params.len() <= MAX_PARAMS);
    let (state, lines) = text.split_once('\0').unwrap_or((&text, &text));
    let mut run = mlflow::fuzz(lines, &skips).settled_copy();
    if let Some(state) = trainer_state::fuzz(state, &skips).as_mut().map(|run| run.settled_copy()) {
        run = join(&run, &state, LogRelation::TrainerAndEvents).map_or(run, |joined| joined.run);
    }
    liveness::judge(&mut run);
    let feed = Feed::alone(&skips);
    feed.publish("run", &mut run);
    feed.publish("job", &mut nvflare::fuzz(&text, &skips));
    let path = InputPath::named("log".into(), skips.clone());
    let texts = console::fuzz(&text, &path)
        .into_iter()
        .map(|(_, run)| run)
        .chain(document::fuzz(&text, &path));
    for (number, mut run) in texts.chain([wandb::fuzz(data, path.clone())]).enumerate() {
        assert_eq!(run.shown_copy().balance().missing(), 0);
        feed.publish(&number.to_string(), &mut run);
    }
    assert_scrapable(feed.export(50_000));
}
