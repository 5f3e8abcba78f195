#pragma once

// Finds the control groups whose limits bind this process.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

struct CgroupMembership {
  bool unified = false;  ///< Version 2.
  std::string path{};
};

struct CgroupMount {
  std::string group{};  ///< The group that appears at `folder`: in a container, often not the root.
  std::string folder{};
};

/// A machine can run both versions at once. A controller then belongs to version 1 if that lists it.
inline std::optional<CgroupMembership> cgroup_membership(std::string_view controller, std::string_view root) {
  std::optional<CgroupMembership> membership;
  for (const std::string& line : split_fields(read_system_file(concat(root, "/proc/self/cgroup")), "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::vector<std::string> controllers =
        split_fields(line.substr(first + 1, second - first - 1), ",");
    if (has_field(controllers, controller)) return CgroupMembership{false, line.substr(second + 1)};
    if (controllers.empty()) membership = CgroupMembership{true, line.substr(second + 1)};
  }
  return membership;
}

/// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
inline std::string unescape_mount_path(std::string path) {
  for (std::size_t at = path.find('\\'); at != std::string::npos && at + 3 < path.size();
       at = path.find('\\', at + 1)) {
    const int code = ((path[at + 1] - '0') * 64) + ((path[at + 2] - '0') * 8) + (path[at + 3] - '0');
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

/// Where the controller's hierarchy is mounted; the customary place if the mount table does not say.
inline std::vector<CgroupMount> cgroup_mounts(std::string_view controller, bool unified,
                                              std::string_view root) {
  std::vector<CgroupMount> mounts;
  for (const std::string& line : split_fields(read_system_file(concat(root, "/proc/self/mountinfo")), "\n")) {
    // id parent device group folder options [tags] - type [source] options
    const std::size_t dash = line.find(" - ");
    if (dash == std::string::npos) continue;
    const std::vector<std::string> place = split_fields(line.substr(0, dash));
    const std::vector<std::string> kind = split_fields(line.substr(dash + 3));
    if (place.size() < 5 || kind.empty() || kind.front() != (unified ? "cgroup2" : "cgroup")) continue;
    if (unified || has_field(split_fields(kind.back(), ","), controller)) {
      mounts.push_back({unescape_mount_path(place[3]), unescape_mount_path(place[4])});
    }
  }
  if (mounts.empty())
    mounts.push_back({"/", unified ? "/sys/fs/cgroup" : concat("/sys/fs/cgroup/", controller)});
  return mounts;
}

/// The folders of this process's group and of every visible group that encloses it. Some may not exist.
inline std::vector<std::string> cgroup_folders(std::string_view controller, std::string_view root) {
  const std::optional<CgroupMembership> membership = cgroup_membership(controller, root);
  if (!membership) return {};
  const std::vector<std::string> path = split_fields(membership->path, "/");
  const std::vector<CgroupMount> mounts = cgroup_mounts(controller, membership->unified, root);
  std::vector<std::string> folders;
  for (const CgroupMount& mount : mounts) {
    const std::vector<std::string> top = split_fields(mount.group, "/");
    auto [rest_of_top, name] = std::mismatch(top.begin(), top.end(), path.begin(), path.end());
    if (rest_of_top != top.end() || (name != path.end() && *name == "..")) continue;
    folders.push_back(concat(root, mount.folder));
    for (; name != path.end(); ++name) folders.push_back(concat(folders.back(), '/', *name));
  }
  // Some containers name the group as the host does and the mount as they do. The mount is the group then.
  if (folders.empty()) folders.push_back(concat(root, mounts.back().folder));
  return folders;
}

}  // namespace flopwatch::detail
