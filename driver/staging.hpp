#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace itc {

/// A hidden folder inside the destination, whose files move there all together or not at all. A small process of its
/// own does the moving and the cleaning up, so both are finished even if this one is killed. Faults are UserErrors.
class Staging {
 public:
  /// Creates the destination if need be, and removes it again if nothing is committed.
  explicit Staging(const std::filesystem::path& destination);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// The names of the files in it, sorted.
  [[nodiscard]] std::vector<std::string> files() const;

  /// Makes other runs wait with their commits until this one has committed or ended.
  void lock() const;

  /// Moves the files, and deletes the `stale` ones from the destination.
  void commit(const std::vector<std::string>& stale);

 private:
  [[noreturn]] void attend(int socket) const;
  [[nodiscard]] int move_files(const std::string& stale) const;
  void clean_up() const;
  int finish();

  std::filesystem::path destination_;
  std::filesystem::path existing_;  ///< The destination, or the nearest folder above it that was there before.
  std::filesystem::path path_;
  int destination_lock_ = -1;
  int own_lock_ = -1;
  int socket_ = -1;
  pid_t attendant_ = -1;
};

}  // namespace itc
