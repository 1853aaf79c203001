// A reporter for node:test. It prints nothing.
'use strict';
const { resolve } = require('path');
const { fileURLToPath } = require('url');
const { claim } = require('./run.cjs');

// Under `--test`, each file's own process still has to find the probe; see preload.cjs.
const folder = process.env.PX_PROBE;
const run = claim();
if (run && process.execArgv.includes('--test')) process.env.PX_PROBE = folder;
run?.emit('start');

// oxlint-disable-next-line require-yield -- node:test takes a generator, and this one has nothing to print.
module.exports = async function* report(events) {
  const titles = [];
  const filesWithTests = new Set();
  for await (const { type, data } of events) {
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (!run || (type !== 'test:pass' && type !== 'test:fail')) continue;
    const file = data.file?.startsWith('file:') ? fileURLToPath(data.file) : data.file;
    const failed = type === 'test:fail';
    const failedAsExpected = data.expectFailure && !failed;
    const outcome = data.skip || data.todo || failedAsExpected ? 'skipped' : failed ? 'failed' : 'passed';
    if (data.nesting === 0 && resolve(data.name) === file) {
      // The file itself is reported when it has no tests, or when its process went wrong.
      if (!failed) run.emit('test', { file, outcome });
      else if (filesWithTests.has(file)) run.emit('cut');
      else run.emit('broken', { file });
    } else if (data.details?.type !== 'suite' || (failed && data.details.error?.failureType !== 'subtestsFailed')) {
      filesWithTests.add(file);
      run.test(file, [...titles.slice(0, data.nesting), data.name], outcome);
    }
  }
  run?.emit('end');
};
