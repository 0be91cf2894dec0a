// Generates the text that surrounds a kernel's source. The functions are pure.
//
// Each part lies under a #line with one of the names below, by which diagnostics.h sorts a compiler's log.
// The user's file name is not among them: kernels that differ only in it share their compiled code.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "common/files.h"
#include "common/signature.h"
#include "server/protocol/user_part.h"

namespace gantry::compile {

using protocol::kUserPart;
inline constexpr std::string_view kOptionsPart = "<options>";
// The name of every generated part starts with this.
inline constexpr std::string_view kGenerated = "<gantry-";
inline constexpr std::string_view kPreludePart = "<gantry-prelude>";
inline constexpr std::string_view kConstantsPart = "<gantry-constants>";  // Line N is parameter N.
inline constexpr std::string_view kEndPart =
    "<gantry-end>";  // Fails only if the source leaves something open.
inline constexpr std::string_view kEntryPart = "<gantry-entry>";
inline constexpr std::string_view kChecksPart = "<gantry-checks>";
inline constexpr std::string_view kOverloadPart = "<gantry-overload>";
inline constexpr std::string_view kVariablesPart = "<gantry-variables>";  // Line N is variable N.
// This mark stands on both sides of the message of a failed check.
inline constexpr std::string_view kCheckMark = "##";

// Gives the #line directive that starts a part, on lines of its own.
std::string begin_part(std::string_view name);

// Puts the prelude, the hints and the constants before the code, and the checks of the declaration after it.
// `values` is as in CompileRequest. The caller has checked that `address` is safe to put into source.
std::string surround_source(std::string_view code, std::string_view directives, std::string_view address,
                            const Signature& signature, std::span<const std::uint64_t> values);

// Gives the checks that each variable exists and is not const, to follow surround_source()'s text.
std::string check_variables(const std::map<std::string, std::string>& variables);

// Revises surround_source()'s text for an overloaded entry. The result defines kOverloadType as a pointer to
// the overload that takes the declared parameters, and checks the function at `address`.
std::string with_overload_chosen(std::string_view source, std::string_view entry, std::string_view address,
                                 const Signature& signature);
inline constexpr std::string_view kOverloadType = "gantry_overload";

// Gives back the code that surround_source() was given.
std::string_view user_part(std::string_view source);

// The files of prelude/, which the build embeds: those for every kernel, and those for an overloaded one.
std::span<const EmbeddedFile> prelude_files();
std::span<const EmbeddedFile> overload_files();

}  // namespace gantry::compile
