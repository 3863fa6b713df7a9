#include "frontend/readers/torchscript_checks.hpp"

#include <torch/csrc/jit/frontend/lexer.h>

#include <set>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/readers/model.hpp"

namespace itc::frontend {
namespace {

namespace jit = torch::jit;

/// Follows how deep a parser would recurse: by the tokens of each unfinished expression, in all open brackets.
class Depth {
 public:
  void read(int kind) {
    if (kind == ')' || kind == ']' || kind == '}' || kind == jit::TK_DEDENT) {
      total_ = outer_.back();
      if (outer_.size() > 1) outer_.pop_back();
    } else if (kind == ',' || kind == jit::TK_NEWLINE) {
      total_ = outer_.back();
    } else {
      total_ = (kind == jit::TK_INDENT ? outer_.back() : total_) + 1;
      if (kind == '(' || kind == '[' || kind == '{' || kind == jit::TK_INDENT) outer_.push_back(total_);
    }
    if (kind == jit::TK_DEDENT) total_ = outer_.back();
    chained_ += kind == jit::TK_ELIF ? 1 : 0;
    if (total_ + chained_ > kMaxExpression) {
      throw UserError("its code has an expression deeper than the limit of {} tokens", kMaxExpression);
    }
  }

 private:
  std::vector<int64_t> outer_ = {0};
  int64_t total_ = 0;
  int64_t chained_ = 0;
};

/// Whether a token that follows these two makes more than a literal.
bool computes(int before_last, const jit::Token& last, int kind) {
  static const std::set<std::string> literals = {"annotate", "complex", "device", "float"};
  if (kind == '*') return last.kind != ',' && last.kind != '(';
  if (kind != '(') return kind == jit::TK_FOR || kind == jit::TK_POW || kind == '%';
  if (last.kind != jit::TK_IDENT) return last.kind == ')' || last.kind == ']';
  return before_last != jit::TK_DEF && before_last != jit::TK_CLASS_DEF && !literals.contains(last.text());
}

/// Default arguments and a class's constants are evaluated while loading, as is __setstate__.
void check_code(const std::string& text) {
  jit::Lexer lexer(std::make_shared<jit::Source>(text));
  Depth depth;
  std::vector<bool> is_function_body = {false};
  bool in_signature = false;
  int before_last = 0;
  for (jit::Token last = lexer.cur(); lexer.cur().kind != jit::TK_EOF; last = lexer.next()) {
    const int kind = lexer.cur().kind;
    depth.read(kind);
    if (kind == jit::TK_IDENT && last.kind == jit::TK_DEF && lexer.cur().text() == "__setstate__") {
      throw unusable_file(
          "this TorchScript file runs code as it loads (__setstate__), as those that PyTorch has quantized or "
          "optimized for mobile do; start from the float model");
    }
    if ((in_signature || !is_function_body.back()) && computes(before_last, last, kind)) {
      throw unusable_file("this TorchScript file runs code as it loads, in a default argument or a constant");
    }
    if (kind == jit::TK_INDENT)
      is_function_body.push_back(std::exchange(in_signature, false) || is_function_body.back());
    if (kind == jit::TK_DEDENT && is_function_body.size() > 1) is_function_body.pop_back();
    in_signature = kind == jit::TK_DEF || (in_signature && kind != jit::TK_NEWLINE);
    before_last = last.kind;
  }
}

void check_tensors(const Archive& archive, const std::string& pickle) {
  const std::string text = archive.text(pickle + ".pkl");
  std::string_view bytes = text;
  Unpickler().read(bytes, [&](const std::string& key, int64_t size) {
    if (archive.size(pickle + '/' + key) < size) throw DamagedFile("a tensor lies outside its storage");
    return storage_without_data(size);
  });
}

}  // namespace

void check_torchscript(const Archive& archive) {
  // LibTorch finds entries whatever their case.
  std::set<std::string> folded_names;
  for (const std::string& name : archive.names()) {
    std::string folded = name;
    std::ranges::transform(folded, folded.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (!folded_names.insert(folded).second && !folded.starts_with("extra/")) {
      throw DamagedFile(fmt::format("{:?} is there twice", name));
    }
    if (folded.starts_with("code/") && folded.ends_with(".py")) {
      check_code(archive.text(name));
    } else {
      archive.open(name).skip(archive.size(name));
    }
  }
  check_tensors(archive, "data");
  check_tensors(archive, "constants");
}

}  // namespace itc::frontend
