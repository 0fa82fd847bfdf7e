#pragma once

#include <csignal>

#include <nlohmann/json.hpp>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pullback/tests/runs/scratch.h>

namespace pullback::test {

struct Result {
  int status;  ///< Minus the signal, if one killed it
  std::string out, err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// Starts the real program. The arguments, and any commands to come first, are as for a shell.
inline pid_t start(const std::string& arguments, const std::string& preamble = {}) {
  const std::string command = preamble + "exec '" PROGRAM "' " + arguments + " >stdout 2>stderr";
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A test that fails must not leave an endless run behind.
  execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  _exit(127);
}

inline bool is_running(pid_t child) {
  siginfo_t ended{};
  return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

inline Result wait_for(pid_t child) {
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), contents("stdout"),
          contents("stderr")};
}

inline Result run(const std::string& arguments) { return wait_for(start(arguments)); }

inline bool holds(const std::string& whole, const std::string& part) {
  return whole.find(part) != std::string::npos;
}

inline testing::AssertionResult fails(const std::string& arguments, const std::string& message,
                                      int status = 2) {
  const Result result = run(arguments);
  if (result.status == status && result.out.empty() && holds(result.err, message))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << arguments << "' gave " << result.status << ": " << result.out
                                     << result.err;
}

}  // namespace pullback::test
