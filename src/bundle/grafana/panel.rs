//! Panels. Each kind takes a title, a unit and a description, so that none can lack them.

use serde_json::{Value, json};

use super::empty::{drop_empty_frames, or_placeholder};

const HOST_LINK: &str = "/d/swarmscope-host?var-instance=${__field.labels.instance:percentencode}\
    &${datasource:queryparam}&${__url_time_range}";

/// One graph, number or table on a dashboard.
pub struct Panel {
    pub(super) json: Value,
    pub(super) width: u32,
    pub(super) height: u32,
}

fn chart_options() -> Value {
    json!({
        "legend": {"showLegend": true, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    })
}

fn matrix(rows: &str, columns: &str, values: &str) -> Value {
    json!({"id": "groupingToMatrix", "options": {
        "rowField": rows, "columnField": columns, "valueField": values, "emptyValue": "null",
    }})
}

impl Panel {
    fn new(kind: &str, [title, unit, description]: [&str; 3], options: Value) -> Self {
        let json = json!({
            "type": kind, "title": title, "description": description,
            "datasource": super::datasource(), "targets": [], "options": options,
            "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
        });
        Self { json, width: 12, height: 8 }
    }

    /// Lines against time. Add them with [`Self::line`].
    pub fn graph(title: &str, unit: &str, description: &str) -> Self {
        let panel = Self::new("timeseries", [title, unit, description], chart_options());
        panel.with(
            "custom",
            json!({"lineWidth": 1, "fillOpacity": 8, "showPoints": "never", "axisSoftMin": 0}),
        )
    }

    /// One number for each series of the query.
    pub fn stat(title: &str, unit: &str, description: &str, query: &str, legend: &str) -> Self {
        let options = json!({
            "colorMode": "none", "graphMode": "none", "textMode": "auto",
            "reduceOptions": {"calcs": ["last"], "values": false},
        });
        let panel = Self::new("stat", [title, unit, description], options).size(4, 4);
        panel.target(query, true, json!({"legendFormat": legend}))
    }

    /// Values against the `round` label, with one line for each value of the label `line`.
    pub fn by_round(title: &str, unit: &str, description: &str, query: &str) -> Self {
        let mut panel = Self::new("trend", [title, unit, description], chart_options());
        // Trend reports an error unless it has its x field, so an empty answer needs a row to make
        // that field from. The first step takes the row out again.
        let query = format!("max by (round, line) ({query})");
        let query = or_placeholder(&query, &["round", "line"], "none");
        // The matrix step renames its row field. Prometheus sorts rounds as text.
        panel.json["options"]["xField"] = "round\\line".into();
        panel.json["transformations"] = json!([
            {"id": "filterByValue", "options": {"type": "exclude", "match": "any", "filters": [
                {"fieldName": "round", "config": {"id": "equal", "options": {"value": "none"}}},
            ]}},
            {"id": "convertFieldType", "options": {"conversions": [{"targetField": "round", "destinationType": "number"}]}},
            {"id": "sortBy", "options": {"sort": [{"field": "round"}]}},
            matrix("round", "line", "Value"),
        ]);
        panel
            .with("custom", json!({"lineWidth": 2, "spanNulls": true, "showPoints": "auto"}))
            .overriding(
                "round\\line",
                json!([{"id": "displayName", "value": "Round"}, {"id": "unit", "value": "none"}]),
            )
            .target(&query, true, json!({"format": "table"}))
    }

    /// A band for each value of the label `rows`, coloured by the label `state`.
    pub fn timeline(title: &str, description: &str, query: &str, rows: &str, state: &str) -> Self {
        let mut options = chart_options();
        options["tooltip"]["mode"] = "single".into();
        options["mergeValues"] = true.into();
        options["perPage"] = 20.into();
        let mut panel = Self::new("state-timeline", [title, "string", description], options);
        panel.json["transformations"] = json!([drop_empty_frames(), matrix("Time", rows, state)]);
        // The data source's own step would miss short states.
        panel.json["interval"] = "5s".into();
        panel
            .with("color", json!({"mode": "palette-classic"}))
            .with("custom", json!({"fillOpacity": 80, "lineWidth": 0}))
            .target(
                &format!("max by ({rows}, {state}) ({query})"),
                false,
                json!({"format": "table"}),
            )
    }

    /// A band for each series, as thin as it must be, coloured by a share from 0 to 1.
    pub fn heat_map(title: &str, description: &str, query: &str, legend: &str) -> Self {
        let options = json!({
            "calculate": false, "cellGap": 0, "cellValues": {"unit": "percentunit"},
            "color": {"mode": "scheme", "scheme": "Oranges", "steps": 64, "min": 0, "max": 1},
            "filterValues": {"le": -1}, "rowsFrame": {"layout": "unknown"},
            "legend": {"show": true}, "tooltip": {"mode": "single"}, "yAxis": {"unit": "none"},
        });
        let mut panel = Self::new("heatmap", [title, "percentunit", description], options);
        // Thousands of bands at a point for each pixel would be millions of cells.
        panel.json["maxDataPoints"] = 120.into();
        panel.json["transformations"] = json!([drop_empty_frames()]);
        panel.line(legend, query)
    }

    /// A row for each series, with these labels as columns, then the value if it has a heading.
    pub fn table(
        title: &str,
        unit: &str,
        description: &str,
        query: &str,
        labels: &[&str],
        value_heading: Option<&str>,
    ) -> Self {
        let mut panel = Self::new("table", [title, unit, description], json!({"cellHeight": "sm"}));
        let order: serde_json::Map<_, _> = labels
            .iter()
            .chain(&["Value"])
            .zip(0..)
            .map(|(name, at)| (name.to_string(), at.into()))
            .collect();
        panel.json["transformations"] = json!([{"id": "organize", "options": {
            "excludeByName": {"Time": true, "Value": value_heading.is_none()},
            "indexByName": order,
            "renameByName": {"Value": value_heading.unwrap_or_default()},
        }}]);
        // The unit would also reformat a label that looks like a number.
        let panel = labels.iter().fold(panel, |panel, label| {
            panel.overriding(label, json!([{"id": "unit", "value": "string"}]))
        });
        let query = format!("sort_desc(max by ({}) ({query}))", labels.join(", "));
        panel.target(&query, true, json!({"format": "table"}))
    }

    /// A table with a row for each value of one label, and a column for each value of another.
    pub fn cross_table(
        title: &str,
        unit: &str,
        description: &str,
        query: &str,
        rows: &str,
        columns: &str,
    ) -> Self {
        let mut panel = Self::new("table", [title, unit, description], json!({"cellHeight": "sm"}));
        panel.json["transformations"] = json!([matrix(rows, columns, "Value")]);
        panel
            .overriding(
                &format!("{rows}\\{columns}"),
                json!([{"id": "displayName", "value": rows}, {"id": "unit", "value": "string"}]),
            )
            .target(
                &format!("max by ({rows}, {columns}) ({query})"),
                true,
                json!({"format": "table"}),
            )
    }

    fn target(mut self, query: &str, is_instant: bool, mut target: Value) -> Self {
        let targets = self.json["targets"].as_array_mut().expect("made in new");
        target["refId"] = char::from(b'A' + targets.len() as u8).to_string().into();
        target["expr"] = query.into();
        target["instant"] = is_instant.into();
        target["range"] = (!is_instant).into();
        targets.push(target);
        self
    }

    pub(super) fn with(mut self, key: &str, value: Value) -> Self {
        self.json["fieldConfig"]["defaults"][key] = value;
        self
    }

    fn overriding(mut self, field: &str, properties: Value) -> Self {
        let overrides = self.json["fieldConfig"]["overrides"].as_array_mut().expect("made in new");
        overrides
            .push(json!({"matcher": {"id": "byName", "options": field}, "properties": properties}));
        self
    }

    /// Draws the lines whose names match as large points alone, in this colour.
    pub fn marking(self, pattern: &str, colour: &str) -> Self {
        self.overriding_matches(
            pattern,
            json!([
                {"id": "custom.drawStyle", "value": "points"},
                {"id": "custom.pointSize", "value": 9},
                {"id": "color", "value": {"mode": "fixed", "fixedColor": colour}},
            ]),
        )
    }

    /// Draws the lines whose names match thin and dashed.
    pub fn faint(self, pattern: &str) -> Self {
        self.overriding_matches(
            pattern,
            json!([
                {"id": "custom.lineWidth", "value": 1},
                {"id": "custom.showPoints", "value": "never"},
                {"id": "custom.lineStyle", "value": {"fill": "dash", "dash": [4, 4]}},
            ]),
        )
    }

    pub(super) fn overriding_matches(mut self, pattern: &str, properties: Value) -> Self {
        let overrides = self.json["fieldConfig"]["overrides"].as_array_mut().expect("made in new");
        let matcher = json!({"id": "byRegexp", "options": format!("/{pattern}/")});
        overrides.push(json!({"matcher": matcher, "properties": properties}));
        self
    }

    pub fn line(self, legend: &str, query: &str) -> Self {
        self.target(query, false, json!({"legendFormat": legend}))
    }

    /// A dashed line for a capacity, outside any stack. Its legend must be plain text.
    pub fn ceiling(self, legend: &str, query: &str) -> Self {
        self.line(legend, query).overriding(
            legend,
            json!([
                {"id": "custom.stacking", "value": {"mode": "none"}},
                {"id": "custom.fillOpacity", "value": 0},
                {"id": "custom.lineStyle", "value": {"fill": "dash", "dash": [10, 10]}},
            ]),
        )
    }

    pub fn stacked(mut self) -> Self {
        let custom = &mut self.json["fieldConfig"]["defaults"]["custom"];
        custom["stacking"] = json!({"mode": "normal"});
        custom["fillOpacity"] = 45.into();
        self
    }

    /// A legend with each line's latest, lowest, mean and highest value.
    pub fn with_summary(mut self) -> Self {
        self.json["options"]["legend"]["displayMode"] = "table".into();
        self.json["options"]["legend"]["calcs"] = json!(["lastNotNull", "min", "mean", "max"]);
        self.height = 10;
        self
    }

    /// One copy for each chosen value of the variable, side by side.
    pub fn for_each(mut self, variable: &str) -> Self {
        self.json["repeat"] = variable.into();
        self.json["repeatDirection"] = "h".into();
        self.json["maxPerRow"] = 6.into();
        self
    }

    /// One small copy for each chosen value of the variable.
    pub fn repeated(mut self, variable: &str) -> Self {
        self.json["options"]["legend"]["showLegend"] = false.into();
        self.for_each(variable).size(24, 4)
    }

    /// A stat that shows each number with its legend.
    pub fn showing_both(mut self) -> Self {
        self.json["options"]["textMode"] = "value_and_name".into();
        self
    }

    /// Colours a stat's background: `base`, then each colour from its value on.
    pub fn coloured(mut self, base: &str, steps: &[(f64, &str)]) -> Self {
        self.json["options"]["colorMode"] = "background".into();
        let steps = steps.iter().map(|(value, colour)| json!({"value": value, "color": colour}));
        let steps: Vec<_> =
            [json!({"value": null, "color": base})].into_iter().chain(steps).collect();
        // An empty stat would have the base colour, which says that all is well, or that it is not.
        let empty = json!({"match": "null", "result": {"color": "transparent"}});
        self.mapping("special", empty)
            .with("color", json!({"mode": "thresholds"}))
            .with("thresholds", json!({"mode": "absolute", "steps": steps}))
    }

    /// Shows `text` in place of one value.
    pub fn naming(self, value: i32, text: &str) -> Self {
        self.mapping("value", json!({value.to_string(): {"text": text}}))
    }

    fn mapping(self, kind: &str, options: Value) -> Self {
        let earlier = self.json["fieldConfig"]["defaults"]["mappings"].as_array();
        let mut mappings = earlier.cloned().unwrap_or_default();
        mappings.push(json!({"type": kind, "options": options}));
        self.with("mappings", mappings.into())
    }

    /// A click on a series with an `instance` label opens that host.
    pub fn linked_to_host(self) -> Self {
        self.with("links", json!([{"title": "Open this host", "url": HOST_LINK}]))
    }

    /// Sets the id, which every panel needs. Saved links name it, so it is never changed or reused.
    /// Ids below 100 are Ray's, whose dashboard embeds panels by id.
    pub fn id(mut self, id: u32) -> Self {
        self.json["id"] = id.into();
        self
    }

    /// Replaces text in each of its queries.
    pub fn rewriting(mut self, from: &str, to: &str) -> Self {
        for target in self.json["targets"].as_array_mut().expect("made in new") {
            target["expr"] = target["expr"].as_str().map(|query| query.replace(from, to)).into();
        }
        self
    }

    pub fn size(self, width: u32, height: u32) -> Self {
        Self { width, height, ..self }
    }

    pub fn third(self) -> Self {
        Self { width: 8, ..self }
    }
}
