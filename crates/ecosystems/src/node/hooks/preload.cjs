// Loaded into every Node process. Where that is a test runner, it adds px's reporter, and turns watching off.
'use strict';
const { claim } = require('./run.cjs');

const JEST = /\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/;
const VITEST = /\/(\.bin\/vitest|vitest\/vitest\.mjs)$/;
const MOCHA = /\/(\.bin\/_?mocha|mocha\/bin\/_?mocha(\.c?js)?|mocha\/lib\/cli\/cli\.c?js)$/;
const AVA = /\/(\.bin\/ava|ava\/(entrypoints\/)?cli\.m?js)$/;
const TAPE = /\/(\.bin\/tape|tape\/bin\/tape)$/;
const NO_RUN = /^(-h|--(help|version|init|listTests|showConfig|clearCache))$/;
const WATCH = /^--(run|watch(All)?(=.*)?)$/;

const [, script = '', ...args] = process.argv;

function runWith(flags) {
  const run = claim();
  if (!run) return;
  run.emit('start');
  if (run.only) flags.push('--passWithNoTests', `--testNamePattern=${run.only.titles}`, ...run.only.files);
  const isBail = (arg) => /^(-b|--bail(=.*)?)$/.test(arg);
  const isBailCount = (arg, at) => /^\d+$/.test(arg) && isBail(args[at - 1]);
  const kept = args.filter((arg, at) => !WATCH.test(arg) && !isBail(arg) && !isBailCount(arg, at));
  kept.splice(kept.includes('--') ? kept.indexOf('--') : kept.length, 0, '--bail=0', ...flags);
  process.argv.splice(2, args.length, ...kept);
}

// Keeps a copy of the runner's TAP, whatever it is piped through.
function copyTap(amend = (tap) => tap) {
  const run = claim();
  if (!run) return false;
  const write = process.stdout.write;
  process.stdout.write = function writeAndCopy(chunk, ...rest) {
    run.tap(amend(chunk));
    return write.call(this, chunk, ...rest);
  };
  return true;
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

// Under `node --test`, each file has a process of its own.
function leaveUnlessWanted() {
  if (claim()?.only?.files.some((file) => script.endsWith(`/${file}`)) === false) process.exit(0);
}

if (process.env.NODE_TEST_CONTEXT) {
  leaveUnlessWanted();
  watchForEarlyExit();
} else if (!args.some((arg) => NO_RUN.test(arg))) {
  if (JEST.test(script)) {
    runWith(['--watchAll=false', `--testResultsProcessor=${__dirname}/jest.cjs`]);
  } else if (VITEST.test(script) && !['list', 'bench', 'init', '-v'].includes(args[0])) {
    const usual = args.some((arg) => arg.startsWith('--reporter')) ? [] : ['--reporter=default'];
    runWith(['--run', ...usual, `--reporter=${__dirname}/vitest.mjs`]);
  } else if (MOCHA.test(script)) {
    try {
      require('./mocha.cjs')(script);
    } catch {
      // A Mocha that cannot be hooked still gives its exit code.
    }
  } else if (AVA.test(script) && !['debug', 'reset-cache'].includes(args[0]) && copyTap(require('./ava.cjs'))) {
    const kept = args.filter((arg) => !/^(-[tvw]|--(tap|verbose|watch|fail-fast))$/.test(arg));
    process.argv.splice(2, args.length, '--tap', '--no-fail-fast', ...kept);
  } else if (TAPE.test(script)) {
    copyTap();
  } else if (process.env.PX_PROBE) {
    require('./jest-api.cjs');
  }
}
