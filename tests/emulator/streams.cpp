// The runtime's calls for streams, events and graphs.
#include <pullback/tests/emulator/driver.h>

using namespace pullback::emulator;

namespace {

// Null if the event was never recorded.
const CUevent_st::Record* latest_record(Driver& driver, cudaEvent_t event) {
  const CUevent_st::Record* record = driver.events.at(event).latest.get();
  if (record && record->captured) {
    driver.forbid_if([&](const Stream& stream) { return &stream == record->stream; },
                     "use of a captured event", cudaErrorCapturedEvent);
    throw Refusal{cudaErrorCapturedEvent, "the event was recorded during capture"};
  }
  return record;
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api(__func__, [&](Driver& driver) {
    require(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "unknown flags");
    output(stream) = driver.streams.create();
    (*stream)->blocking = flags == cudaStreamDefault;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api(__func__, [&](Driver& driver) {
    driver.drain(driver.streams.at(stream));
    driver.streams.destroy(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api(__func__, [&](Driver& driver) { driver.synchronise(driver.stream(stream)); });
}

cudaError_t cudaDeviceSynchronize() {
  return api(__func__, [&](Driver& driver) {
    // The device includes every stream, so this also breaks the captures of other threads.
    driver.forbid_if([](const Stream&) { return true; }, "a synchronisation");
    driver.synchronise_all();
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return api(__func__, [&](Driver& driver) { output(event) = driver.events.create(); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api(__func__, [&](Driver& driver) {
    auto& latest = driver.events.at(event).latest;
    Stream& queue = driver.stream(stream);
    const auto record =
        std::make_shared<CUevent_st::Record>(CUevent_st::Record{&queue, queue.capture.has_value()});
    const auto work = std::make_shared<const Work>(
        Work{"an event", [record] { record->reached = std::chrono::steady_clock::now(); }});
    record->work = work.get();
    driver.submit(queue, work);
    latest = record;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api(__func__, [&](Driver& driver) {
    const auto* record = latest_record(driver, event);
    driver.forbid_in_capture("a synchronisation");
    ++driver.counters.synchronisations;
    if (record && !record->reached) driver.drain(*record->stream, record->work);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api(__func__, [&](Driver& driver) {
    const auto *first = latest_record(driver, start), *second = latest_record(driver, end);
    require(first && second, cudaErrorInvalidResourceHandle, "an event was never recorded");
    require(first->reached && second->reached, cudaErrorNotReady, "an event has not been reached");
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(*second->reached - *first->reached).count();
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api(__func__, [&](Driver& driver) { driver.events.destroy(event); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api(__func__, [&](Driver& driver) {
    require(stream, cudaErrorStreamCaptureUnsupported, "the legacy stream cannot capture");
    require(mode == cudaStreamCaptureModeThreadLocal, cudaErrorNotSupported,
            "only thread-local capture is emulated");
    require(!driver.streams.at(stream).capture, cudaErrorIllegalState, "the stream is already capturing");
    stream->capture.emplace();
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api(__func__, [&](Driver& driver) {
    output(graph) = nullptr;
    require(stream && driver.streams.at(stream).capture, cudaErrorIllegalState,
            "the stream is not capturing");
    require(stream->capture->thread == std::this_thread::get_id(), cudaErrorStreamCaptureWrongThread,
            "another thread began the capture");
    if (!stream->capture->invalidated) *graph = driver.graphs.create({std::move(stream->capture->work)});
    stream->capture.reset();
    require(*graph, cudaErrorStreamCaptureInvalidated, "the capture is invalidated");
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return api(__func__, [&](Driver& driver) {
    require(flags == 0, cudaErrorNotSupported, "flags are not emulated");
    output(executable) = driver.executables.create({driver.graphs.at(graph).work});
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return api(__func__, [&](Driver& driver) {
    Stream& queue = driver.stream(stream);
    if (queue.capture) driver.forbid_in_capture("a graph launch", &queue);
    for (const auto& work : driver.executables.at(executable).work) driver.submit(queue, work);
    const auto note_end = [&all = driver.counters] { all.bytes_by_end_of_graph.push_back(all.global_bytes); };
    driver.submit(queue, std::make_shared<Work>(Work{"the end of a graph", note_end}));
    ++driver.counters.graph_launches;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api(__func__, [&](Driver& driver) { driver.graphs.destroy(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return api(__func__, [&](Driver& driver) { driver.executables.destroy(executable); });
}
