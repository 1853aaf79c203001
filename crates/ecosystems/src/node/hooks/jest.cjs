// A results processor for Jest: unlike a reporter, it leaves the project's own reporters in place.
'use strict';
const run = require('./run.cjs').claim();

module.exports = (results) => {
  for (const { testFilePath: file, testResults: tests, testExecError } of results.testResults) {
    if (testExecError) run.emit('broken', { file });
    for (const { ancestorTitles, title, status, failing } of tests) {
      const counts = status === 'failed' || (status === 'passed' && !failing);
      run.test(file, [...ancestorTitles, title], counts ? status : 'skipped');
    }
  }
  if (!results.wasInterrupted) run.emit('end');
  return results;
};
