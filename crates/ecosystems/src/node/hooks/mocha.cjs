// Listens to Mocha's runner, whichever reporter the project uses.
'use strict';
const { realpathSync } = require('fs');
const { createRequire } = require('module');
const { claim } = require('./run.cjs');

function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

function listen(runner, run) {
  // A test can fail after it has passed, so the outcomes are sent at the end.
  const outcomes = new Map();
  runner.on('pass', (test) => outcomes.set(test, 'passed'));
  runner.on('pending', (test) => outcomes.set(test, 'skipped'));
  runner.on('fail', (test) => outcomes.set(test, 'failed'));
  runner.prependListener('end', () => {
    for (const [test, outcome] of outcomes) run.test(test.file ?? test.parent?.file, test.titlePath(), outcome);
    outcomes.clear();
    run.emit('end');
  });
}

// `script` is Mocha's own program, which leads to the copy of Mocha that will run.
module.exports = (script) => {
  const loaded = createRequire(realpathSync(script))('mocha');
  const { prototype } = loaded.default ?? loaded;
  const plainRun = prototype.run;
  prototype.run = function runReporting(...args) {
    prototype.run = plainRun;
    const run = claim();
    if (!run) return plainRun.apply(this, args);
    this.options.bail = false;
    keepGoing(this.suite);
    if (run.only && !this.options.grep) this.options.grep = new RegExp(run.only.titles);
    const runner = plainRun.apply(this, args);
    run.emit('start');
    listen(runner, run);
    return runner;
  };
};
