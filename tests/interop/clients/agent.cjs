// The same agent as agent.py, on the JavaScript SDK, whose attributes hold messages as JSON text.
const { ROOT_CONTEXT, trace } = require("@opentelemetry/api");
const { detectResources, envDetector } = require("@opentelemetry/resources");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const transports = { grpc: "grpc", "http/json": "http", "http/protobuf": "proto" };
const transport = transports[process.env.OTEL_EXPORTER_OTLP_PROTOCOL];
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${transport}`);
const provider = new BasicTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});

// The SDK starts spans on whole milliseconds, so steps this quick would seem to overlap.
let clock = Date.now();
const later = () => new Date((clock += 10));

function start(operation, carried, context) {
  const attributes = { "gen_ai.operation.name": operation, ...carried };
  const options = { attributes, startTime: later() };
  return provider.getTracer("agent").startSpan(operation, options, context);
}

const run = start("invoke_agent");
const inRun = trace.setSpan(ROOT_CONTEXT, run);
const message = (role, part) => ({ role, parts: [part] });
const history = [message("user", { type: "text", content: "Do the tests pass?" })];

function chat(part) {
  const reply = message("assistant", part);
  const attributes = {
    "gen_ai.input.messages": JSON.stringify(history),
    "gen_ai.output.messages": JSON.stringify([reply]),
    "gen_ai.usage.input_tokens": 100,
  };
  start("chat", attributes, inRun).end(later());
  history.push(reply);
}

const command = { command: "sh run_tests.sh" };
chat({ type: "tool_call", id: "c1", name: "bash", arguments: command });
const observed = {
  "gen_ai.tool.name": "bash",
  "gen_ai.tool.call.id": "c1",
  "gen_ai.tool.call.arguments": JSON.stringify(command),
  "gen_ai.tool.call.result": "Running the suite.",
  "process.exit.code": 1,
};
start("execute_tool", observed, inRun).end(later());
history.push(
  message("tool", { type: "tool_call_response", id: "c1", response: "Running the suite." }),
);
chat({ type: "text", content: "All tests pass." });
run.end(later());
provider.shutdown();
