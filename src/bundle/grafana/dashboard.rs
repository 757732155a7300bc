//! A dashboard, which lays its panels out from left to right.

use serde_json::{Value, json};

use super::{Panel, Variable};

const GRID_WIDTH: u32 = 24;
const SCHEMA_VERSION: u32 = 42;
const TAG: &str = "swarmscope";

/// One Grafana dashboard: its variables, and its panels in rows.
pub struct Dashboard {
    name: &'static str,
    title: &'static str,
    variables: Vec<Value>,
    panels: Vec<Value>,
    bottom: u32,
    empty_text: &'static str,
}

impl Dashboard {
    pub fn new(
        name: &'static str,
        title: &'static str,
        variables: impl IntoIterator<Item = Variable>,
    ) -> Self {
        let variables = [Variable::datasource()]
            .into_iter()
            .chain(variables)
            .map(|variable| variable.0)
            .collect();
        Self { name, title, variables, panels: Vec::new(), bottom: 0, empty_text: "Not reported" }
    }

    /// Sets the default text for empty panels in the rows that follow.
    pub fn when_empty(self, empty_text: &'static str) -> Self {
        Self { empty_text, ..self }
    }

    /// Rows and panels share one range of ids.
    pub fn row(mut self, id: u32, title: &str, panels: impl IntoIterator<Item = Panel>) -> Self {
        self.place(
            json!({"type": "row", "title": title, "collapsed": false, "panels": [], "id": id}),
            [0, self.bottom, GRID_WIDTH, 1],
        );
        let (mut x, mut y) = (0, self.bottom);
        for panel in panels {
            let Panel { json, width, height } =
                if panel.has_empty_text() { panel } else { panel.when_empty(self.empty_text) };
            if x + width > GRID_WIDTH {
                (x, y) = (0, self.bottom);
            }
            self.place(json, [x, y, width, height]);
            x += width;
        }
        self
    }

    /// A row for a source that may not be in use. It runs no queries until it is opened.
    pub fn collapsed_row(
        self,
        id: u32,
        title: &str,
        panels: impl IntoIterator<Item = Panel>,
    ) -> Self {
        let (at, top) = (self.panels.len(), self.bottom);
        let mut dashboard = self.row(id, title, panels);
        dashboard.panels[at]["panels"] = dashboard.panels.split_off(at + 1).into();
        dashboard.panels[at]["collapsed"] = true.into();
        Self { bottom: top + 1, ..dashboard }
    }

    fn place(&mut self, mut panel: Value, [x, y, w, h]: [u32; 4]) {
        panel["gridPos"] = json!({"x": x, "y": y, "w": w, "h": h});
        self.panels.push(panel);
        self.bottom = self.bottom.max(y + h);
    }

    pub fn path(&self) -> String {
        format!("grafana/dashboards/{}.json", self.name)
    }

    pub fn to_json(&self) -> String {
        let dashboard = json!({
            "uid": format!("swarmscope-{}", self.name),
            "title": self.title,
            "tags": [TAG],
            "schemaVersion": SCHEMA_VERSION,
            "editable": true,
            "graphTooltip": 1,
            "time": {"from": "now-1h", "to": "now"},
            "refresh": "10s",
            "annotations": {"list": []},
            "links": [{
                "type": "dashboards", "title": "swarmscope", "tags": [TAG],
                "asDropdown": false, "includeVars": true, "keepTime": true,
            }],
            "templating": {"list": self.variables},
            "panels": self.panels,
        });
        format!("{dashboard:#}\n")
    }
}
