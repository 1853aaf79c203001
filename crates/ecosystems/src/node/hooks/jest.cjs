// A results processor for Jest: unlike a reporter, it leaves the project's own reporters in place.
'use strict';
const { existsSync, readFileSync } = require('fs');
const run = require('./run.cjs').claim();

// Before version 30, Jest's results do not say which tests are expected to fail.
function titlesMarkedFailing(file) {
  const source = existsSync(file) ? readFileSync(file, 'utf8') : '';
  const calls = source.matchAll(/\.failing\(\s*(['"`])((?:\\.|(?!\1).)*)\1/g);
  return new Set([...calls].map((call) => call[2].replace(/\\(.)/g, '$1')));
}

module.exports = (results) => {
  for (const { testFilePath: file, testResults: tests, testExecError } of results.testResults) {
    if (testExecError) run.emit('broken', { file });
    const marked = titlesMarkedFailing(file);
    for (const { ancestorTitles, title, status, failing = marked.has(title) } of tests) {
      const counts = status === 'failed' || (status === 'passed' && !failing);
      run.test(file, [...ancestorTitles, title], counts ? status : 'skipped');
    }
  }
  if (!results.wasInterrupted) run.emit('end');
  return results;
};
