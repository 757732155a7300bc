//! The demo's federated job: one run after another, each with its own learning rate.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::model::{Dataset, Example, Model};
use super::world::{AGGREGATE, NODES, TRAIN, World};

const ROUNDS: u32 = 60;
const LEARNING_RATES: [f64; 3] = [0.0004, 0.001, 0.00015];
const SLOW_NODE: usize = 2;
const EXAMPLES: usize = 400;
/// The slow node has this many times the others' examples.
const SLOW_FACTOR: usize = 3;
/// The arithmetic takes microseconds, so a node pauses this long for each [`EXAMPLES`], to give
/// rounds a length that people can watch.
const PAUSE: Duration = Duration::from_millis(600);

struct DemoNode {
    name: &'static str,
    training: Vec<Example>,
    validation: Vec<Example>,
}

pub async fn run_forever(world: Arc<World>) {
    let mut random = Rng::new();
    let problem = Dataset::new(&mut random);
    let node = |(index, name)| DemoNode {
        name,
        training: problem.examples(
            EXAMPLES * if index == SLOW_NODE { SLOW_FACTOR } else { 1 },
            index,
            &mut random,
        ),
        validation: problem.examples(200, index, &mut random),
    };
    let nodes: Vec<_> = NODES.into_iter().enumerate().map(node).map(Arc::new).collect();
    for learning_rate in LEARNING_RATES.into_iter().cycle() {
        world.begin_swarm(
            format!("demo: federated averaging, learning rate {learning_rate}"),
            ROUNDS,
        );
        let mut model = Model::default();
        for round in 0..ROUNDS {
            world.begin_round(round);
            let train = |node: &Arc<DemoNode>| {
                train(world.clone(), node.clone(), model.clone(), learning_rate)
            };
            let models = nodes.iter().map(train).collect::<JoinSet<_>>().join_all().await;
            world.begin_task(AGGREGATE, NODES[0]);
            model = Model::average(&models);
            sleep(PAUSE / 3).await;
            world.end_task(AGGREGATE, NODES[0]);
        }
        world.end_swarm();
    }
}

async fn train(
    world: Arc<World>,
    node: Arc<DemoNode>,
    mut model: Model,
    learning_rate: f64,
) -> Model {
    world.begin_task(TRAIN, node.name);
    let loss = model.train(&node.training, learning_rate);
    let (val_loss, val_acc) = model.evaluate(&node.validation);
    let examples = node.training.len() as f64;
    sleep(PAUSE.mul_f64(examples / EXAMPLES as f64 * (0.9 + 0.2 * fastrand::f64()))).await;
    world.write_result(
        TRAIN,
        node.name,
        &[("loss", loss), ("val_loss", val_loss), ("val_acc", val_acc), ("num_examples", examples)],
    );
    world.end_task(TRAIN, node.name);
    model
}
