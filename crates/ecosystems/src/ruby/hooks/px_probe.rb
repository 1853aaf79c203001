# frozen_string_literal: true

# Loaded into every Ruby process. Makes minitest, test-unit and RSpec report each test to px, once they are loaded.
# It requires nothing, as a library loaded this early could clash with the version in the project's bundle.
module PxProbe
  class << self
    # While a run lasts, runners that the tests start are left alone.
    def start
      return if @file || !File.directory?(ENV['PX_PROBE'].to_s)

      folder = ENV.delete('PX_PROBE')
      @only = File.readlines("#{folder}/only", chomp: true, encoding: 'UTF-8') if File.exist?("#{folder}/only")
      @file = File.open("#{folder}/events.#{Process.pid}-#{Time.now.nsec}", 'ab')
      @file.sync = true
      @seen = Hash.new(0)
      emit(event: 'start')
    end

    def emit(fields)
      @file&.write("{#{fields.map { |key, value| "\"#{key}\":\"#{escape(value)}\"" }.join(',')}}\n")
    end

    # Whether a test has to run. Its repeats, which are numbered, run with it.
    def wanted?(group, name)
      !@only || @only.any? { |wanted| wanted == "#{group}::#{name}" || wanted.start_with?("#{group}::#{name} #") }
    end

    # The spec style numbers its tests, so that one new test would rename all after it.
    def unnumbered(name)
      name.to_s.sub(/\Atest_\d{4}_/, '')
    end

    # Descriptions need not be unique, so repeats are numbered.
    def test(group, name, outcome)
      return unless @file

      count = @seen[[group, name]] += 1
      emit(event: 'test', file: group, name: count > 1 ? "#{name} ##{count}" : name, outcome: outcome)
    end

    private

    def escape(value)
      value.to_s.b.gsub(/["\\\x00-\x1f]/n) { |byte| format('\\u%04x', byte.ord) }
    end
  end

  # Wraps the class methods of Minitest::Test.
  module MinitestSelector
    def runnable_methods
      super.select { |method| PxProbe.wanted?(name, PxProbe.unnumbered(method)) }
    end
  end

  # Wraps Minitest::CompositeReporter.
  module MinitestReporter
    def start
      @px_outermost = !PxProbe.instance_variable_get(:@file) && PxProbe.start
      Minitest::Test.singleton_class.prepend(MinitestSelector) if @px_outermost && defined?(Minitest::Test)
      super
    end

    def record(result)
      outcome = result.passed? ? 'passed' : 'failed'
      name = PxProbe.unnumbered(result.name)
      group = result.respond_to?(:klass) ? result.klass : result.class
      PxProbe.test(group, name, result.skipped? ? 'skipped' : outcome) if @px_outermost
      super
    end

    def report
      PxProbe.emit(event: 'end') if @px_outermost
      super
    end
  end

  # Wraps Test::Unit::UI::TestRunnerMediator.
  module TestUnitMediator
    def run(*)
      return super unless PxProbe.start

      px_select(@suite)
      outcome = nil
      add_listener(Test::Unit::TestCase::STARTED_OBJECT) { outcome = 'passed' }
      add_listener(Test::Unit::TestResult::FAULT) do |fault|
        outcome = 'skipped' if outcome == 'passed' && %w[Omission Pending].include?(fault.label)
        outcome = 'failed' if %w[Failure Error].include?(fault.label)
      end
      add_listener(Test::Unit::TestCase::FINISHED_OBJECT) { |test| PxProbe.test(test.class, test.local_name, outcome) }
      super.tap { PxProbe.emit(event: 'end') }
    end

    def px_select(suite)
      suites, tests = suite.tests.partition { |test| test.is_a?(Test::Unit::TestSuite) }
      suites.each { |inner| px_select(inner) }
      suite.delete_tests(tests.reject { |test| PxProbe.wanted?(test.class, test.local_name) })
    end
  end

  # Wraps RSpec::Core::Reporter.
  module RSpecReporter
    def start(*)
      groups = PxProbe.start ? RSpec.world.example_groups.flat_map(&:descendants) : []
      groups.each { |group| group.filtered_examples.select! { |example| PxProbe.wanted?(*px_name(example)) } }
      RSpec.configuration.force(fail_fast: false)
      super
    end

    def example_finished(example)
      outcome = { passed: 'passed', failed: 'failed' }.fetch(example.execution_result.status, 'skipped')
      PxProbe.test(*px_name(example), outcome)
      super
    end

    # An example with no description of its own is named after its matcher or its line, which may change.
    def px_name(example)
      unnamed = example.metadata[:description_args].empty?
      name = unnamed ? example.example_group.metadata[:full_description] : example.full_description
      [example.metadata[:rerun_file_path].delete_prefix('./'), name]
    end

    def notify_non_example_exception(error, context)
      PxProbe.start
      PxProbe.emit(event: 'broken', file: context[%r{loading (?:\./)?(\S+\.rb)}, 1] || 'spec')
      super
    end

    def finish
      super.tap { PxProbe.emit(event: 'end') }
    end
  end

  HOOKS = {
    'Minitest::CompositeReporter' => MinitestReporter,
    'Test::Unit::UI::TestRunnerMediator' => TestUnitMediator,
    'RSpec::Core::Reporter' => RSpecReporter
  }.freeze
  # Some classes redefine `name`.
  NAME = Module.instance_method(:name)

  if ENV['PX_PROBE']
    TracePoint.new(:end) do |point|
      hook = HOOKS[NAME.bind(point.self).call]
      point.self.prepend(hook) if hook
    end.enable
  end
end
