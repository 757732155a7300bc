// Prints what panels show where they have no data.
//
//   node empty.cjs PANELS.json ANSWERS.json
//
// Transformations, overrides and display are Grafana's own code. Its panels are not published, so
// what each demands of its frames is restated here.
const grafana = require('@grafana/data');
const { readArguments, tableFrame, transformed } = require('./check.cjs');

const theme = grafana.createTheme();
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ['noValue', 'mappings'].map((id) => ({ id, path: id, name: id, process: (value) => value, shouldApply: () => true })));

/** The data source answers an empty result with one frame that has no fields. */
function frames(target, result) {
  if (!result.length) return [{ refId: target.refId, fields: [], length: 0 }];
  if (target.format === 'table') return [tableFrame(result)];
  return result.map(({ metric, value }) => {
    const displayNameFromDS = target.legendFormat.replace(/\{\{(\w+)\}\}/g, (_, label) => metric[label] ?? '');
    return grafana.toDataFrame({ fields: [{ name: 'Value', values: [Number(value[1])], config: { displayNameFromDS } }] });
  });
}

function stat({ fieldConfig, options }, data) {
  const [{ display }] = grafana.getFieldDisplayValues({
    data, fieldConfig, theme, reduceOptions: options.reduceOptions, replaceVariables: (text) => text,
  });
  const text = options.textMode === 'name' ? (display.title ?? '').trim() : display.text;
  const isColoured = options.colorMode !== 'none' && display.color !== theme.visualization.getColorByName('transparent');
  return isColoured ? `${text} on ${display.color}` : text;
}

function message(panel, data) {
  if (panel.type === 'stat') return stat(panel, data);
  const has = (fits) => data.some((frame) => frame.fields.some(fits));
  if (panel.type === 'trend' && !has((field) => field.name === panel.options.xField)) return 'error: no x field';
  const needsTime = ['state-timeline', 'heatmap'].includes(panel.type);
  if (needsTime && data.length && !has((field) => field.type === 'time')) return 'error: no time field';
  return data.some((frame) => frame.length) ? 'data' : (panel.fieldConfig.defaults.noValue ?? 'No data');
}

/** A missing value and a missing label, among others that are there. */
function gaps({ fieldConfig }) {
  const data = [grafana.toDataFrame({ fields: [{ name: 'a', values: [null, 1] }, { name: 'b', values: ['', 'b'] }] })];
  const [frame] = grafana.applyFieldOverrides({ data, fieldConfig, fieldConfigRegistry, theme, replaceVariables: (text) => text });
  return frame.fields.map((field) => field.display(field.values[0]).text);
}

const [panels, answers] = readArguments();
Promise.all(panels.map(async (panel) => {
  const data = await transformed(panel, panel.targets.flatMap((target) => frames(target, answers[target.expr])));
  return { message: message(panel, data), gaps: gaps(panel) };
})).then((shown) => console.log(JSON.stringify(shown)));
