// A reporter for Vitest.
const run = process[Symbol.for('px.probe')];
const OUTCOMES = { pass: 'passed', fail: 'failed' };

function report(file, task, titles) {
  const state = task.result?.state;
  if (!task.tasks) {
    // A test that is still running has lost its worker.
    if (state === 'run') run.emit('cut');
    const failedAsExpected = task.fails && state === 'pass';
    run.test(file, titles, failedAsExpected ? 'skipped' : (OUTCOMES[state] ?? 'skipped'));
    return;
  }
  if (task.result?.errors?.length) {
    if (titles.length) run.test(file, titles, 'failed');
    else run.emit('broken', { file });
  }
  for (const child of task.tasks) report(file, child, [...titles, child.name]);
}

export default class Reporter {
  // Vitest 3 calls both hooks; earlier versions have only this one, and later ones only the other.
  onFinished(files = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) report(file.filepath, file, []);
    run.emit('end');
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }
}
