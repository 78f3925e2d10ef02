// Three threads log through spdlog's asynchronous logger, whose queue uses condition variables.
#define FMT_HEADER_ONLY
#include "../cases.h"
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

struct CountingSink : spdlog::sinks::base_sink<std::mutex> {
  uint64_t byte_count = 0;

  void sink_it_(const spdlog::details::log_msg &message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    byte_count += line.size();
  }

  void flush_() override {}
};

int main(int argc, char **argv) {
  const long message_count = rounds_from(argc, argv) * 1000;
  auto sink = std::make_shared<CountingSink>();
  {
    auto pool = std::make_shared<spdlog::details::thread_pool>(8192, 1);
    auto logger = std::make_shared<spdlog::async_logger>("server", sink, pool);
    in_threads(3, [&](uint64_t seed) {
      for (long index = 0; index < message_count; index++)
        logger->info("request {} took {:.2f} ms", index, next_random(&seed) % 10000 / 100.0);
      return 0;
    });
  }
  return print_result(sink->byte_count);
}
