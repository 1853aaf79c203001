// Reports the tests of a program that calls Jest's `runCLI` itself, as Nx does.
'use strict';
const Module = require('module');
const { claim } = require('./run.cjs');

function reporting(runCLI) {
  return async (options, projects) => {
    const folder = process.env.PX_PROBE;
    const run = folder && claim();
    if (!run) return runCLI(options, projects);
    delete process.env.PX_PROBE;
    run.emit('start');
    const selection = run.only && { testNamePattern: run.only.titles, passWithNoTests: true };
    try {
      const outcome = await runCLI({ ...options, ...selection, bail: 0, watch: false, watchAll: false }, projects);
      require('./jest.cjs')(outcome.results);
      return outcome;
    } finally {
      process.env.PX_PROBE = folder;
    }
  };
}

// Jest's exports cannot be assigned to, so the module is replaced as it is loaded.
const loader = /** @type {any} */ (Module);
const load = loader._load;
loader._load = function loadWithReports(request, ...rest) {
  const loaded = load.call(this, request, ...rest);
  if (request !== '@jest/core' || !loaded?.runCLI) return loaded;
  return { __esModule: true, ...loaded, runCLI: reporting(loaded.runCLI) };
};
