// AVA's TAP shows an expected failure as a plain pass. Only the messages from its workers tell them apart.
'use strict';
const { ChildProcess } = require('child_process');
const { Worker } = require('worker_threads');

// The title of the result that AVA is about to print, for each expected failure.
const expected = [];

for (const { prototype } of [Worker, ChildProcess]) {
  const emit = /** @type {Function} */ (prototype.emit);
  prototype.emit = function noteAndEmit(event, ...details) {
    const result = event === 'message' && details[0]?.ava;
    if (result?.type === 'test-passed' && result.knownFailing) expected.push(result.title);
    return emit.call(this, event, ...details);
  };
}

module.exports = (tap) =>
  String(tap).replace(/^ok \d+ - (.*)$/gm, (line, name) => {
    const place = expected.findIndex((title) => name === title || name.endsWith(` › ${title}`));
    if (place < 0) return line;
    expected.splice(place, 1);
    return `${line} # TODO`;
  });
