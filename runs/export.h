#pragma once

#include <pullback/runs/export_c.h>

namespace pullback {

/// The policy as the bytes of an ONNX file, with the inputs and outputs of docs/files.md.
std::string to_onnx(const Policy& policy);

enum class ExportFormat : std::uint8_t { c, safetensors, onnx };
inline constexpr const char* kExportFormatNames[] = {"c", "safetensors", "onnx"};

/// Makes the file's folder if need be. `name` is that of `to_c_header`.
void export_policy(const Policy& policy, const std::filesystem::path& file, ExportFormat format,
                   const std::string& name = "policy");

}  // namespace pullback
