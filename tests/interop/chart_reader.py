"""Reads a chart as a person would: by the numbers on its axes and the colours of its pixels."""

import re

from page_lab import expect

# Notes each text that a canvas shows, with its ends in the canvas's own pixels.
NOTE_TEXTS = """{
  const canvas = CanvasRenderingContext2D.prototype;
  const { fillText, clearRect } = canvas;
  canvas.clearRect = function (...area) {
    this.canvas.texts = [];
    clearRect.apply(this, area);
  };
  canvas.fillText = function (text, x, y) {
    const at = this.getTransform().transformPoint({ x, y }), { width } = this.measureText(text);
    const left = at.x - width * { left: 0, center: 0.5, right: 1 }[this.textAlign];
    const axis = { center: "x", right: "y" }[this.textAlign];
    this.canvas.texts.push({ text, axis, x: at.x, y: at.y, left, right: left + width });
    fillText.call(this, text, x, y);
  };
}"""

# Axes and grid are grey, so a pixel with colour in it belongs to a run.
INK = """(canvas, [x, y, width, height]) => {
  const { data } = canvas.getContext("2d").getImageData(x, y, width, height), found = [];
  for (let at = 0; at < data.length; at += 4) {
    const rgb = [...data.slice(at, at + 3)];
    if (data[at + 3] > 30 && Math.max(...rgb) - Math.min(...rgb) > 60) found.push(rgb);
  }
  return found;
}"""


class Chart:
    def __init__(self, page, metric):
        self.page = page
        self.card = page.locator(".chart").filter(has=page.get_by_title(metric, exact=True))
        self.canvas = self.card.locator("canvas")
        self.notes = self.card.locator(".notes")

    def texts(self, axis=None):
        """The labels on one axis, or else the marks. Waits for the chart to be up to date."""
        self.card.scroll_into_view_if_needed()
        expect(self.card).to_have_attribute("aria-busy", "false")
        texts = self.canvas.evaluate("canvas => canvas.texts")
        return [text for text in texts if text.get("axis") == axis]

    def labels(self, axis=None):
        return [text["text"] for text in self.texts(axis)]

    def ticks(self, axis):
        """As (number, position)."""
        return [(float(re.sub(",| s", "", one["text"])), one[axis]) for one in self.texts(axis)]

    def position(self, axis, value, scale=float):
        (first, first_at), *_, (last, last_at) = self.ticks(axis)
        share = (scale(value) - scale(first)) / (scale(last) - scale(first))
        return first_at + share * (last_at - first_at)

    def ink(self, x, value, scale=float):
        """The colours within two pixels of a point."""
        left, top = self.position("x", x), self.position("y", value, scale)
        return self.canvas.evaluate(INK, [round(left) - 2, round(top) - 2, 5, 5])

    def on_screen(self, x, value):
        left, top = self.position("x", x), self.position("y", value)
        box = self.canvas.bounding_box()
        return box["x"] + left, box["y"] + top

    def drag(self, start, end):
        (height, _), *_ = self.ticks("y")
        self.page.mouse.move(*self.on_screen(start, height))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(end, height))
        self.page.mouse.up()
