// Loaded into every Node process. Where that is Jest or Vitest, it adds px's reporter, and turns watching off.
'use strict';
const { claim } = require('./run.cjs');

const JEST = /\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/;
const VITEST = /\/(\.bin\/vitest|vitest\/vitest\.mjs)$/;
const NO_RUN = /^(-h|--(help|version|init|listTests|showConfig|clearCache))$/;
const WATCH = /^--(run|watch(All)?(=.*)?)$/;

const [, script = '', ...args] = process.argv;

function runWith(flags) {
  const run = claim();
  if (!run) return;
  run.emit('start');
  const isBail = (arg) => /^(-b|--bail(=.*)?)$/.test(arg);
  const isBailCount = (arg, at) => /^\d+$/.test(arg) && isBail(args[at - 1]);
  const kept = args.filter((arg, at) => !WATCH.test(arg) && !isBail(arg) && !isBailCount(arg, at));
  kept.splice(kept.includes('--') ? kept.indexOf('--') : kept.length, 0, '--bail=0', ...flags);
  process.argv.splice(2, args.length, ...kept);
}

// `node --test` calls a file passed when it exits with 0, even if that cut its tests short.
function watchForEarlyExit() {
  const run = claim();
  if (!run || process.execArgv.includes('--test-force-exit')) return;
  let drained = false;
  process.once('beforeExit', () => (drained = true));
  process.once('exit', (code) => {
    // @ts-expect-error: Node does not document this list.
    const hasTests = process.moduleLoadList.some((name) => name.endsWith('test_runner/harness'));
    if (code === 0 && hasTests && !drained) run.emit('cut');
  });
}

if (process.env.NODE_TEST_CONTEXT) {
  watchForEarlyExit();
} else if (!args.some((arg) => NO_RUN.test(arg))) {
  if (JEST.test(script)) {
    runWith(['--watchAll=false', `--testResultsProcessor=${__dirname}/jest.cjs`]);
  } else if (VITEST.test(script) && !['list', 'bench', 'init', '-v'].includes(args[0])) {
    const usual = args.some((arg) => arg.startsWith('--reporter')) ? [] : ['--reporter=default'];
    runWith(['--run', ...usual, `--reporter=${__dirname}/vitest.mjs`]);
  }
}
